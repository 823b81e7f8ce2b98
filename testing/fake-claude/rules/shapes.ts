// The fields of a request and its parts. Each table satisfies the SDK's type, so tsc fails when the SDK gains a field.
import type Anthropic from '@anthropic-ai/sdk';
import type { FakeRequest } from '../script';
import type { Block, Turn } from './turns';

/** Returns what is wrong with a field's value, in the API's words. */
type Check = (value: unknown) => string | undefined;
export type Shape = Record<string, Check>;
type ShapeOf<T> = Record<keyof T, Check>;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function required(isValid: (value: unknown) => boolean, problem: string): Check {
  return (value) => (value === undefined ? 'Field required' : isValid(value) ? undefined : problem);
}

function optional(check: Check): Check {
  return (value) => (value === undefined || value === null ? undefined : check(value));
}

function matching(pattern: RegExp): Check {
  const problem = `String should match pattern '${pattern.source}'`;
  return (value) => string(value) ?? (pattern.test(value as string) ? undefined : problem);
}

const any: Check = () => undefined;
const string = required((value) => typeof value === 'string', 'Input should be a valid string');
const boolean = required((value) => typeof value === 'boolean', 'Input should be a valid boolean');
const count = required((value) => Number.isInteger(value) && Number(value) >= 0, 'Input should be a valid integer');
const object = required(isObject, 'Input should be an object');
const list = required(Array.isArray, 'Input should be a valid list');
const content: Check = (value) => (typeof value === 'string' ? undefined : list(value));
const callId = matching(/^[a-zA-Z0-9_-]+$/);

/** The SDK sends these parameters as headers, or under another name. */
type NotInBody = 'betas' | 'user_profile_id' | 'workspace_id' | 'output_format';

export const REQUEST = {
  model: string,
  max_tokens: count,
  messages: list,
  system: optional(content),
  tools: optional(list),
  tool_choice: optional(object),
  thinking: optional(object),
  output_config: optional(object),
  cache_control: optional(object),
  stop_sequences: optional(list),
  stream: optional(boolean),
  billing_policy: any,
  compaction: any,
  container: any,
  context_management: any,
  diagnostics: any,
  fallback_credit_token: any,
  fallbacks: any,
  inference_geo: any,
  mcp_servers: any,
  metadata: any,
  resumption: any,
  server_timeout_minutes: any,
  service_tier: any,
  speed: any,
  thread: any,
} satisfies ShapeOf<Omit<FakeRequest, NotInBody>>;

export const CUSTOM_TOOL = {
  type: any,
  name: matching(/^[a-zA-Z0-9_-]{1,64}$/),
  description: optional(string),
  input_schema: object,
  input_examples: optional(list),
  allowed_callers: optional(list),
  cache_control: optional(object),
  defer_loading: optional(boolean),
  eager_input_streaming: optional(boolean),
  strict: optional(boolean),
} satisfies ShapeOf<Anthropic.Beta.BetaTool>;

export const MESSAGES = {
  user: { role: any, content },
  assistant: { role: any, content },
  system: { role: any, content: optional(content), clear_at: any, output_config: any },
} satisfies { [Message in Anthropic.Beta.BetaMessageParam as Message['role']]: ShapeOf<Message> };

const cacheable = { type: any, cache_control: optional(object) };

/** Null stands for a block whose fields are not checked. */
export const BLOCKS = {
  text: { ...cacheable, text: string, citations: optional(list) },
  image: { ...cacheable, source: object, transformations: any },
  document: { ...cacheable, source: object, citations: optional(object), context: any, title: any },
  search_result: { ...cacheable, source: string, title: string, content: list, citations: optional(object) },
  thinking: { type: any, thinking: string, signature: string },
  redacted_thinking: { type: any, data: string },
  tool_use: { ...cacheable, id: callId, name: string, input: object, caller: any, toolset_name: any },
  tool_result: {
    ...cacheable,
    tool_use_id: callId,
    content: optional(content),
    is_error: optional(boolean),
    status: any,
    toolset_name: any,
  },
  server_tool_use: { ...cacheable, id: matching(/^srvtoolu_[a-zA-Z0-9_]+$/), name: string, input: object, caller: any },
  mcp_tool_use: { ...cacheable, id: string, name: string, server_name: string, input: object },
  container_upload: { ...cacheable, file_id: string },
  advisor_tool_result: null,
  bash_code_execution_tool_result: null,
  code_execution_tool_result: null,
  compaction: null,
  fallback: null,
  mcp_tool_listing: null,
  mcp_tool_result: null,
  text_editor_code_execution_tool_result: null,
  tool_addition: null,
  tool_removal: null,
  tool_search_tool_result: null,
  web_fetch_tool_result: null,
  web_search_tool_result: null,
} satisfies { [Each in Block as Each['type']]: ShapeOf<Each> | null };

type ResultContent = Exclude<Anthropic.Beta.BetaToolResultBlockParam['content'], string | undefined>[number];

export const BLOCKS_IN_RESULTS = {
  text: BLOCKS.text,
  image: BLOCKS.image,
  document: BLOCKS.document,
  search_result: BLOCKS.search_result,
  tool_reference: { ...cacheable, tool_name: string },
  browser_state: null,
} satisfies { [Each in ResultContent as Each['type']]: ShapeOf<Each> | null };

/** The blocks that only one role may send. */
export const ROLE_OF_BLOCK: Partial<Record<Block['type'], Turn['role']>> = {
  image: 'user',
  document: 'user',
  search_result: 'user',
  container_upload: 'user',
  tool_result: 'user',
  thinking: 'assistant',
  redacted_thinking: 'assistant',
  tool_use: 'assistant',
  server_tool_use: 'assistant',
  mcp_tool_use: 'assistant',
  tool_addition: 'system',
  tool_removal: 'system',
};
