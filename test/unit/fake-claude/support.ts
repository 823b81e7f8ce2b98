// Importing this file starts a fresh fake Claude for each test.
import { setTimeout as sleep } from 'node:timers/promises';
import { startFakeClaude, type FakeClaude } from '../../../testing/fake-claude';

export let claude: FakeClaude;
beforeEach(async () => {
  claude = await startFakeClaude({ script: () => 'ok' });
});
afterEach(() => claude.close());

export const restart = async (options) => {
  await claude.close();
  claude = await startFakeClaude({ script: () => 'ok', ...options });
};

export const user = (...content) => ({ role: 'user', content });
export const assistant = (...content) => ({ role: 'assistant', content });
export const text = (value, more = {}) => ({ type: 'text', text: value, ...more });
export const call = (id, more = {}) => ({ type: 'tool_use', id, name: 'look', input: {}, ...more });
export const result = (id, more = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'found', ...more });
export const tool = (more = {}) => ({ name: 'look', input_schema: { type: 'object' }, ...more });
export const closed = (properties = {}, more = {}) => ({
  type: 'object',
  properties,
  additionalProperties: false,
  ...more,
});
export const strict = (schema) => ({ tools: [tool({ strict: true, input_schema: schema })] });
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const hello = user(text('Hello'));
export const marker = { cache_control: { type: 'ephemeral' } };
export const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'tides' } };
export const searchResult = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };
export const summary = { type: 'compaction', content: 'So far, greetings.', encrypted_content: 'opaque' };
export const thought = { type: 'thinking', thinking: 'Hmm.', signature: 'theirs' };
export const fromCode = { caller: { type: 'code_execution_20260120', tool_id: 'srvtoolu_1' } };

export const file = (type, media_type, bytes) => ({
  type,
  source: { type: 'base64', media_type, data: bytes.toString('base64') },
});
export const png = (width = 1, height = 1, length = 33) => {
  const bytes = Buffer.alloc(length);
  bytes.write('89504e470d0a1a0a0000000d49484452', 'hex');
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return file('image', 'image/png', bytes);
};
export const gif = (height) =>
  file('image', 'image/gif', Buffer.from([...Buffer.from('GIF89a'), 1, 0, height & 255, height >> 8]));
export const pdf = (body = '%PDF-1.7') => file('document', 'application/pdf', Buffer.from(body));

export const talk = (...messages) => ({ messages });
export const answer = (more, callFields = {}) => talk(hello, assistant(call('a', callFields)), user(result('a', more)));
export const params = (fields = {}) => ({ model: 'claude-sonnet-5-6', max_tokens: 2000, messages: [hello], ...fields });
export const open = (fields = {}, options = {}) =>
  claude.client().beta.messages.stream(params(fields), { maxRetries: 0, ...options });
export const ask = (fields = {}, options = {}) => open(fields, options).finalMessage();
export const askWithoutStream = () => claude.client().beta.messages.create(params(), { maxRetries: 0 });
export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error('The request succeeded.')),
    (error) => error,
  );
export const until = async (condition) => {
  while (!condition()) await sleep(5);
};

export async function eventsOf(scripted) {
  claude.play([scripted]);
  const events = [];
  await open()
    .on('streamEvent', (event) => events.push(structuredClone(event)))
    .finalMessage();
  return events;
}
export const textDeltas = (events) =>
  events.filter(({ delta }) => delta?.type === 'text_delta').map(({ delta }) => delta.text);
