import { defineAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { startHarness } from 'durable-claude/testing';
import { agentPlugin, createAgentWorker } from 'durable-claude/worker';
import { collect } from '../support/basics';

// This client can make no request, and none of these calls may need one.
const client: any = { workflow: { getHandle: () => ({}) } };
const agents: any = new AgentClient({ client });
const chat = agents.conversation('test', { id: 'chat' });

test.each([
  ['an edit in a denial', () => chat.deny('call', { input: { amount: 3000 } }), '"input" is unknown'],
  ['a misspelt option', () => chat.deny('call', { reasons: 'Too much' }), '"reasons" is unknown'],
  ['a reason in place of options', () => chat.deny('call', 'Too much'), 'deny: the options must be an object'],
  ['a stop of a turn with no id', () => chat.turn(undefined).stop(), 'A messageId must be'],
  ['a timeout that is no duration', () => chat.state({ timeout: 'soon' }), 'state: timeout must be a duration'],
  [
    'such a timeout for events',
    () => collect(chat.turn('a').events({ timeout: 'soon' })),
    'events: timeout must be a duration',
  ],
  [
    'a controller in place of its signal',
    () => agents.list({ signal: new AbortController() }),
    'signal must be an AbortSignal',
  ],
  ['a context that JSON cannot hold', () => agents.run('test', { message: 'Hi', context: 1n }), 'BigInt'],
  ['a message that JSON cannot hold', () => chat.send([{ type: 'text', text: 'Hi', n: 1n }]), 'BigInt'],
  ['a start with no options', () => agents.start('test'), 'The message is empty'],
  ['a conversation with no options', async () => agents.conversation('test'), 'needs an id'],
  ['a list of an undefined owner', () => agents.list({ owner: undefined }), 'owner is undefined'],
  ['a list with a misspelt owner', () => agents.list({ ownerId: 'ann' } as any), '"ownerId" is unknown'],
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

const turn = chat.turn('one');
const plainMethods = 'state retrying turns transcript export stop resume upgrade close delete'.split(' ');

test.each<[string, (options) => unknown]>([
  ...['run', 'start', 'conversation'].map((name): any => [name, (options) => agents[name]('test', options)]),
  ...plainMethods.map((name): any => [name, (options) => chat[name](options)]),
  ...['send', 'rewind', 'approve', 'deny'].map((name): any => [name, (options) => chat[name]('a', options)]),
  ...['request', 'resolve', 'reject'].map((name): any => [name, (options) => chat[name]('a', 1, options)]),
  ['list', (options) => agents.list(options)],
  ['result', (options) => turn.result(options)],
  ['stop', (options) => turn.stop(options)],
  ['events', (options) => collect(turn.events(options))],
])('%s refuses an unknown option, even one that is undefined', async (name, call) => {
  await expect(async () => call({ ownerId: undefined })).rejects.toMatchObject({
    code: 'invalid_input',
    message: `${name}: the option "ownerId" is unknown. Check its spelling.`,
  });
});

const served = [defineAgent({ name: 'test' })];

test.each<[string, () => unknown]>([
  ['AgentClient: the option "taskqueue" is unknown', () => new AgentClient({ client, taskqueue: 'a' } as any)],
  ['AgentClient: client must be a Temporal client', () => new AgentClient({} as any)],
  ['AgentClient: searchAttributes must be true or', () => new AgentClient({ client, searchAttributes: 'no' as any })],
  ['agentPlugin: the option "taskQueue" is unknown', () => agentPlugin({ agents: served, taskQueue: 'a' } as any)],
  ['agentPlugin: the option "rollover.event"', () => agentPlugin({ agents: served, rollover: { event: 50 } as any })],
  ['agentPlugin: anthropic must be a client', () => agentPlugin({ agents: served, anthropic: { apiKey: 'a' } as any })],
  [
    'createAgentWorker: the option "dataconverter"',
    () => createAgentWorker({ agents: served, dataconverter: {} } as any),
  ],
  [
    'createAgentWorker: the option "workflowsPath"',
    () => createAgentWorker({ agents: served, workflowsPath: 'a' } as any),
  ],
  ['startHarness: the option "scripts" is unknown', () => startHarness({ agents: served, scripts: [] } as any)],
])('%s', async (message, make) => {
  await expect(async () => make()).rejects.toThrow(message);
});
