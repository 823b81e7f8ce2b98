import { chatHandler } from 'durable-claude/http';

const JSON_TYPE = { 'content-type': 'application/json' };
// Any use of a conversation would throw, and so answer 500.
const options = { agents: { conversation: () => ({}) }, agent: 'test', authorize: () => ({ id: 'a' }) } as any;
const ask = (path, init?, more?) =>
  chatHandler({ ...options, ...more })(new Request(`http://127.0.0.1${path}`, { duplex: 'half', ...init }));
const post = (body, headers: any = JSON_TYPE, more?) => ask('/api/chat', { method: 'POST', headers, body }, more);
const message = (fields) => ({
  id: 'a',
  messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }], ...fields }],
});
const file = (mediaType, url) => message({ parts: [{ type: 'file', mediaType, url }] });

test.each([
  ['an array', [], 400],
  ['no chat id', { ...message({}), id: undefined }, 400],
  ['a long chat id', { ...message({}), id: 'x'.repeat(257) }, 400],
  ['a control character in the chat id', { ...message({}), id: 'a\0' }, 400],
  ['no messages', { id: 'a', messages: [] }, 400],
  ['an unknown trigger', { ...message({}), trigger: 'other' }, 400],
  ['a messageId that is not there', { ...message({}), messageId: 'other' }, 400],
  ['a system message', message({ role: 'system' }), 400],
  ['a reply that the server never wrote', message({ role: 'assistant' }), 400],
  ['a user’s message with a reply’s id', message({ id: 'm:reply' }), 400],
  ['a reserved id', message({ id: '(run)' }), 400],
  ['a null part', message({ parts: [null] }), 400],
  ['no text', message({ parts: [{ type: 'text', text: ' ' }] }), 400],
  ['text that is a number', message({ parts: [{ type: 'text', text: 5 }] }), 400],
  ['a tool’s part', message({ parts: [{ type: 'tool-pay', output: 'Paid' }] }), 400],
  ['a file URL', file('image/png', 'file:///a.png'), 400],
  ['broken base64', file('image/png', 'data:image/png;base64,!'), 400],
  ['a zip file', file('application/zip', 'data:application/zip;base64,AAAA'), 415],
  ['too large a file', file('image/png', `data:image/png;base64,${'A'.repeat(9 * 2 ** 20)}`), 413],
])('a body with %s is refused before Temporal is asked', async (_, body, status) => {
  expect((await post(JSON.stringify(body))).status).toBe(status);
});

test('a body must be JSON, and a form on another site cannot post', async () => {
  expect((await post('{"id":')).status).toBe(400);
  expect((await post(JSON.stringify(message({})), { 'content-type': 'text/plain' })).status).toBe(415);
  const headers = { 'sec-fetch-site': 'cross-site' };
  expect((await ask('/api/chat/a/stop', { method: 'POST', headers })).status).toBe(415);
});

test('a body past the limit is refused without being read to its end', async () => {
  const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1024)) });
  expect((await post(endless)).status).toBe(413);
  const silent = new ReadableStream();
  expect((await post(silent, { ...JSON_TYPE, 'content-length': '99999999' })).status).toBe(413);
});

test.each([
  ['/api/chat', 405],
  ['/api/chat/a/stop', 405],
  ['/api/chats/a/stream', 404],
  ['/api/chat/a/other', 404],
  ['/api/chat/%E0/stream', 400],
  ['/api/chat/a/messages?limit=0', 400],
])('GET %s answers %i', async (path, status) => {
  expect((await ask(path)).status).toBe(status);
});

test('authorize gets the decoded id below any base path', async () => {
  const authorize = jest.fn();
  expect((await ask('/v1/a%2Fb/stream', {}, { basePath: '/v1/', authorize })).status).toBe(401);
  expect(authorize.mock.calls).toEqual([[expect.any(Request), 'a/b']]);
});

test.each([
  [() => Promise.reject(new Error('db.internal')), 'db.internal'],
  [() => true, 'must return { id }'],
  [() => ({ id: 'a', owner: undefined }), 'an owner that is not a string'],
])('a fault in authorize goes to onError, and not to the user: %#', async (authorize, reason) => {
  const onError = jest.fn();
  const response = await ask('/api/chat/a/messages', {}, { authorize, onError });
  expect([response.status, await response.text()]).toEqual([500, 'Something went wrong. Please try again.']);
  expect(onError.mock.calls[0][0].message).toContain(reason);
});

test('an edit drops no turn if the title cannot be made', async () => {
  const [rewind, onError] = [jest.fn(async () => {}), jest.fn()];
  const authorize = () => ({ id: 'a', title: () => JSON.parse('no title') });
  const body = JSON.stringify({ ...message({}), trigger: 'regenerate-message' });
  await post(body, JSON_TYPE, { agents: { conversation: () => ({ rewind }) }, authorize, onError });
  expect(onError.mock.calls[0][0].message).toContain('no title');
  expect(rewind).not.toHaveBeenCalled();
});

test.each([
  [{ authorize: undefined }, 'authorize must be a function'],
  [{ approvableTools: 'pay' }, 'approvableTools must be an array'],
  [{ timeout: 'soon' }, 'timeout must be a duration'],
  [{ aiVersion: 5 }, '6 or 7'],
  [{ approve: ['pay'] }, 'no option "approve"'],
])('the options %j are refused', (more, reason) => {
  expect(() => chatHandler({ ...options, ...more })).toThrow(reason);
});
