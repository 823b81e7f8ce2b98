import { AgentClient } from 'durable-claude/client';
import { collect } from '../support/basics';

// This client can make no request, and none of these calls may need one.
const agents: any = new AgentClient({ client: { workflow: { getHandle: () => ({}) } } as any });
const chat = agents.conversation('test', { id: 'chat' });

test.each([
  ['an edit in a denial', () => chat.deny('call', { input: { amount: 3000 } }), 'no option "input"'],
  ['a misspelt option', () => chat.deny('call', { reasons: 'Too much' }), 'no option "reasons"'],
  ['a reason in place of options', () => chat.deny('call', 'Too much'), 'The options of a decision are'],
  ['a stop of a turn with no id', () => chat.turn(undefined).stop(), 'A messageId must be'],
  ['a timeout that is no duration', () => chat.state({ timeout: 'soon' }), 'The timeout cannot be used'],
  ['such a timeout for events', () => collect(chat.turn('a').events({ timeout: 'soon' })), 'The timeout cannot'],
  ['a controller in place of its signal', () => agents.list({ signal: new AbortController() }), 'The signal cannot'],
  ['a context that JSON cannot hold', () => agents.run('test', { message: 'Hi', context: 1n }), 'BigInt'],
  ['a message that JSON cannot hold', () => chat.send([{ type: 'text', text: 'Hi', n: 1n }]), 'BigInt'],
  ['a start with no options', () => agents.start('test'), 'The message is empty'],
  ['a conversation with no options', async () => agents.conversation('test'), 'needs an id'],
  ['a list of an undefined owner', () => agents.list({ owner: undefined }), 'owner is undefined'],
  ['a list with a misspelt owner', () => agents.list({ ownerId: 'ann' } as any), 'no option "ownerId"'],
  [
    'a handle of an undefined owner',
    async () => agents.conversation('test', { id: 'a', owner: undefined }),
    'owner is undefined',
  ],
  ['a run of one', () => agents.run('test', { message: 'Hi', owner: undefined }), 'owner is undefined'],
  ['a start of one', () => agents.start('test', { message: 'Hi', owner: undefined }), 'owner is undefined'],
])('%s is refused as invalid_input', async (_, call, message) => {
  await expect(call()).rejects.toMatchObject({ code: 'invalid_input', message: expect.stringContaining(message) });
});
