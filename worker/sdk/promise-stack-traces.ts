// Temporal SDK 1.28 captures a stack trace for every promise in a workflow, to answer the `__stack_trace` query. At the
// default ten frames, that is much of a step's CPU time, and the SDK has no option for it.
// Delete this file once the SDK can shorten those traces or turn them off.

/** Patches a workflow bundle so that stack traces in its sandbox have four frames. */
export function withShortStackTraces(code: string): string {
  // The SDK needs the bundle's first line to stay first, and adding a line would break the source map.
  return code.replace('\n', '\nError.stackTraceLimit = 4;');
}
