import { initialState } from '../../dist/workflows/state/saved-state';
import { Transcript } from '../../dist/workflows/state/transcript';
import { repair, undoGuesses } from '../../dist/workflows/step/release-0.1.0-repair';
import { closeServerCalls } from '../../dist/workflows/step/repair';

const text = (words) => ({ type: 'text', text: words });
const user = (content, known = {}) => ({ message: { role: 'user', content }, ...known });
const assistant = (content) => ({ message: { role: 'assistant', content } });
const call = { type: 'tool_use', id: 'call', name: 'pay', input: {} };
const results = (content) => user([{ type: 'tool_result', tool_use_id: 'call', content }], { fresh: true });
const IMAGE = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } };
const THINKING = { type: 'thinking', thinking: 'Hm', signature: 'signed' };
const TURN = { id: 'own', messageIds: ['own', 'steer'] };

function transcriptOf(...items) {
  const transcript = new Transcript(initialState({}).transcript, []);
  for (const item of items) transcript.append(item);
  const reject = (message, paths?) => repair(transcript, TURN, { type: 'rejected', message, paths });
  return { transcript, reject, holds: (words) => transcript.lines().join().includes(words) };
}

test('a path in the error’s text counts merged messages, and one in its details counts them as sent', () => {
  const items = [user('older'), user('old'), assistant('Yes'), user('Go', { messageId: 'own', fresh: true })];
  for (const rejection of [['messages.0.content.1: bad'], ['bad', ['messages.1.content.0']]]) {
    const { transcript, reject } = transcriptOf(...items);
    expect(reject(...rejection)).toEqual({ withdrawn: [] });
    expect(transcript.at(0).content).toBe('older');
    expect(transcript.at(1).content[0].text).toMatch(/^\[Removed/);
  }
});

test('the turn’s own message is left alone, and a steering one is withdrawn', () => {
  const { reject, holds } = transcriptOf(
    user('mine', { messageId: 'own', fresh: true }),
    user('theirs', { messageId: 'steer', fresh: true }),
  );
  expect(reject('bad', ['messages.0.content.0'])).toBeUndefined();
  expect(reject('bad', ['messages.1.content.0'])).toEqual({ withdrawn: ['steer'] });
  expect([holds('mine'), holds('theirs')]).toEqual([true, false]);
});

test('with no path, a new image goes at once and a text result only at the second rejection', () => {
  const pictured = transcriptOf(user('Go'), assistant([call]), results([IMAGE]));
  expect(pictured.reject('Something is wrong')).toBeDefined();
  expect(pictured.holds('a.png')).toBe(false);

  const { transcript, reject, holds } = transcriptOf(user('Go'), assistant([call]), results('receipt 77'));
  expect(reject('Something is wrong')).toBeUndefined();
  expect(reject('Something is wrong')).toBeDefined();
  expect(holds('receipt 77')).toBe(false);
  expect(reject('Something is wrong')).toBeUndefined();
  undoGuesses(transcript);
  expect(holds('receipt 77')).toBe(true);
});

test('thinking goes from the first change on, and all of it when its signature is rejected', () => {
  const thought = () => assistant([THINKING, text('Yes')]);
  const { transcript, reject } = transcriptOf(user('One'), thought(), user([IMAGE]), thought());
  const thinks = () => [1, 3].map((index) => transcript.at(index).content.length === 2);
  reject('bad', ['messages.2.content.0']);
  expect(thinks()).toEqual([true, false]);
  reject('Invalid signature in thinking block');
  expect(thinks()).toEqual([false, false]);
});

test('a server call with no result is dropped, and the calls that it made become direct ones', () => {
  const server = { type: 'server_tool_use', id: 'server', name: 'code_execution', input: {} };
  const made = { ...call, caller: { type: 'code_execution_20250825', tool_id: 'server' } };
  const { transcript } = transcriptOf(user('Go'), assistant([server, made]), results('ok'));
  closeServerCalls(transcript);
  expect(transcript.at(1).content).toEqual([call]);
  expect(transcript.serverCalls).toEqual([]);
});
