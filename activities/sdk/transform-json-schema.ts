// The Anthropic SDK's helpers use this function to fit a JSON schema to the API's strict subset. The SDK (1.25) exports
// it from `lib/` but does not document it.
// Delete this file once the SDK has a documented export for it.
export { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
