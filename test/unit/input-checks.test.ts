import { checkInput, checkMessageId } from '../../dist/protocol/input-checks';

const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });
const call = (id) => ({ type: 'tool_use', id, name: 'look', input: {} });
const result = (id) => ({ type: 'tool_result', tool_use_id: id, content: 'ok' });
const refusal = (reason) => ({
  code: reason.includes('limit') ? 'too_large' : 'invalid_input',
  message: expect.stringContaining(reason),
});

test.each([
  { agent: 'test', message: 'Hi' },
  { agent: 'test', conversation: true },
  { agent: 'test', message: 'Go', messages: [user('Hi'), assistant([call('a')]), user([result('a')])] },
])('the input %j is taken', (input) => {
  expect(checkInput(input)).toBeUndefined();
});

test.each([
  [undefined, 'must be one object'],
  ['hello', 'must be one object'],
  [{ message: 'Hi' }, 'name of an "agent"'],
  [{ agent: 'test', prompt: 'Hi' }, 'needs a "message"'],
  [{ agent: 'test', message: '  ' }, 'is empty'],
  [{ agent: 'test', message: 7 }, 'must be a string or an array'],
  [{ agent: 'test', message: [{ type: 'text' }] }, 'needs the string "text" in block 0'],
  [{ agent: 'test', message: [result('a')] }, 'cannot hold a tool_result block'],
  [{ agent: 'test', message: 'Hi', conversation: true }, 'as "send" signals'],
])('the input %j is refused: %s', (input, reason) => {
  expect(checkInput(input)).toEqual(refusal(reason));
});

const unusable: [any, string][] = [
  [{ messages: [] }, 'must be an array'],
  [[user('Hi'), null], 'messages[1] must be an object'],
  [[{ role: 'system', content: 'Be brief' }], 'messages[0] has the role "system"'],
  [[assistant('Hi')], 'messages[0] must come from the user'],
  [[user('')], 'messages[0] is empty'],
  [[user([{ type: 'text' }])], 'messages[0] has content that needs the string "text" in block 0'],
  [[user('Hi'), assistant([call('a')])], 'messages[1] calls a, and no tool_result'],
  [[user('Hi'), assistant([call('a')]), user('Well?'), user([result('a')])], 'messages[1] calls a'],
  [[user([result('a')])], 'messages[0] answers a, which is not a waiting call'],
  [[user('Hi'), assistant([call('a'), call('a')])], 'messages[1] uses the call id a a second time'],
  [[user('x'.repeat(25 * 2 ** 20))], 'the limit is 24 MB'],
];
test.each(unusable.map(([messages, reason]) => ({ messages, reason })))(
  'a history is refused with: $reason',
  ({ messages, reason }) => {
    expect(checkInput({ agent: 'test', message: 'Go', messages })).toEqual(refusal(reason));
  },
);

test('a message id is a short string', () => {
  expect(checkMessageId('a')).toBeUndefined();
  for (const id of ['', 7, 'x'.repeat(1000)]) expect(checkMessageId(id)).toEqual(refusal('must be a string of 1 to'));
});
