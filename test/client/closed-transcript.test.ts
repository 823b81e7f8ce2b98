import { createHash, randomBytes } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { reply } from 'durable-claude/testing';
import { aesGcmCodec } from '../../examples/encryption/codec';
import { address, afterTest, answer, historiesOf, newId, png, setUp, stage, tool } from '../support';

/** A failed comparison of megabytes would flood the report. */
const digest = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex');
const prose = (chars) => `"Quoted" \\ 😀\t\n${randomBytes(chars / 2).toString('hex')}\\`;

/** Reads through a connection of its own, which accepts 4 MB in a message as users' connections do. */
async function read(id, dataConverter?) {
  const connection = await Connection.connect({ address });
  afterTest(() => connection.close());
  let pages = 0;
  const query = (input, next) => (pages++, next(input));
  const client = new Client({ connection, dataConverter, interceptors: { workflow: [{ query }] } });
  return { digest: digest(await new AgentClient({ client }).get(id).transcript()), pages };
}

async function close(client, id) {
  const handle = client.workflow.getHandle(id);
  await handle.signal('close');
  await handle.result();
}

/** Stands in for a codec with a key for each workflow and activity: it decodes only in the context that encoded. */
const contextCodec = {
  encode: async (payloads, context) =>
    payloads.map(({ metadata, data }) => ({ metadata: { ...metadata, context: Buffer.from(nameOf(context)) }, data })),
  decode: async (payloads, context) =>
    payloads.map(({ metadata: { context: written, ...metadata }, data }) => {
      if (written && String(Buffer.from(written)) !== nameOf(context)) throw new Error('Wrong context');
      return { metadata, data };
    }),
};
const nameOf = (context) => `${context?.workflowId} ${context?.activityId} ${context?.isLocal}`;

test('an encrypted, terminated conversation reads whole, wherever its text came from', async () => {
  const dataConverter = { payloadCodecs: [contextCodec, aesGcmCodec({ one: randomBytes(32) }, 'one')] };
  const calls = ['scan', 'read', 'local', 'helper'].map((name) => ({ name, input: { task: 'Look' } }));
  const script = [reply.calls(calls), prose(50_000), prose(50_000), 'Welcome'];
  const { agents, client, startWorker } = await stage({ script, dataConverter });
  const helper = defineAgent({ name: 'helper' });
  const tools = [
    tool('scan', () => png(750_000)),
    tool('read', () => prose(50_000)),
    tool('local', () => prose(50_000), { local: true }),
    subAgent(helper, { description: 'Helps.' }),
  ];
  await startWorker([defineAgent({ name: 'test', tools })]);
  const id = newId();
  const earlier = Array.from({ length: 800 }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: [1, 2].map(() => ({ type: 'text', text: randomBytes(20).toString('hex') })),
  }));
  const chat = agents.conversation('test', { id, messages: earlier as any });
  await answer(chat, [png(750_000)]);
  await answer(chat, prose(50_000));

  const open = await read(id, dataConverter);
  expect(open.pages).toBe(3);
  await client.workflow.getHandle(id).terminate();
  expect(await read(id, dataConverter)).toEqual(open);
});

test('so does a run that began with a handover, in the middle of an upload', async () => {
  const { chat, client, id } = await setUp({ script: () => 'Seen' });
  for (const bytes of [2_000_000, 2_000_000]) await answer(chat, [png(bytes)]);
  await answer(chat, 'Thanks');
  const open = await read(id);
  await close(client, id);
  expect((await historiesOf(client, id)).length).toBeGreaterThan(1);
  expect(await read(id)).toEqual(open);
});
