// Temporal replays a closed run for every query, so these tests count queries.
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
async function read(id, { dataConverter, connectionOptions, changeQuery }: any = {}) {
  const connection = await Connection.connect({ address, ...connectionOptions });
  afterTest(() => connection.close());
  const counts = { pages: 0, queriedChars: 0 };
  const query = async (input, next) => {
    const page = await next(changeQuery?.(input, counts.pages) ?? input);
    counts.pages++;
    counts.queriedChars += page.text.length;
    return page;
  };
  const history = jest.spyOn(connection.workflowService, 'getWorkflowExecutionHistory');
  const client = new Client({ connection, dataConverter, interceptors: { workflow: [{ query }] } });
  const messages = await new AgentClient({ client }).get(id).transcript();
  const downloads = await Promise.allSettled(history.mock.results.map(({ value }) => value));
  const refusedDownloads = downloads.filter(({ status }) => status === 'rejected').length;
  return { digest: digest(messages), ...counts, downloads: downloads.length, refusedDownloads };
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

test('an encrypted, terminated conversation is read in one small query, wherever its text came from', async () => {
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

  const open = await read(id, { dataConverter });
  expect(open).toMatchObject({ pages: 3, downloads: 0 });
  await client.workflow.getHandle(id).terminate();
  const closed = await read(id, { dataConverter });
  expect(closed).toMatchObject({ digest: open.digest, pages: 1 });
  expect(closed.queriedChars).toBeLessThan(10_000);
});

test('so is a run that began with a handover, in the middle of an upload', async () => {
  const { chat, client, id } = await setUp({ script: () => 'Seen' });
  for (const bytes of [2_000_000, 2_000_000]) await answer(chat, [png(bytes)]);
  await answer(chat, 'Thanks');
  const open = await read(id);
  await close(client, id);
  expect((await historiesOf(client, id)).length).toBeGreaterThan(1);
  const closed = await read(id);
  expect(closed).toMatchObject({ digest: open.digest, pages: 1 });
  expect(closed.queriedChars).toBeLessThan(1000);
});

test('a reader falls back on pages for whatever it cannot get from the history', async () => {
  const { chat, client, id } = await setUp({ script: ['Seen'] });
  await answer(chat, [png(1_800_000)]);
  const open = await read(id);
  await close(client, id);

  const forbidden = jest.spyOn(client.workflowService, 'getWorkflowExecutionHistory');
  forbidden.mockRejectedValue(new Error('Permission denied') as never);
  expect(digest(await chat.transcript())).toBe(open.digest);
  expect(forbidden).toHaveBeenCalled();

  // A 0.1.0 worker does not look at `known`.
  const withKnown = (input, known) => {
    const [{ view, offset }, seen] = input.args;
    return { ...input, args: [{ view: { ...view, known }, offset }, seen] };
  };
  const old = await read(id, { changeQuery: (input) => withKnown(input, undefined) });
  expect(old).toMatchObject({ digest: open.digest, pages: 3 });
  // In a rolling deploy, it may serve only the first page.
  const mixed = await read(id, { changeQuery: (input, page) => (page === 0 ? withKnown(input, undefined) : input) });
  expect(mixed).toMatchObject({ digest: open.digest, pages: 3 });
  expect(mixed.queriedChars).toBeLessThan(1_001_000);
});

test('a page of history that is too large for the connection is asked for in parts', async () => {
  const { agents, client, taskQueue, startWorker } = await stage({ script: ['Seen'] });
  const id = newId();
  const handle = client.workflow.getHandle(id);
  await client.workflow.start('claudeAgent', {
    workflowId: id,
    taskQueue,
    args: [{ agent: 'test', conversation: true }],
  });
  // With no worker yet, each signal is a write of its own. Many small ones make the reader ask for large pages.
  for (let signals = 0; signals < 896; signals += 4) await Promise.all([1, 2, 3, 4].map(() => handle.signal('resume')));
  const turn = await agents.get(id).send([png(1_800_000)]);
  await startWorker(defineAgent({ name: 'test' }));
  await turn.result();
  const open = await read(id);
  await close(client, id);
  const connectionOptions = { channelArgs: { 'grpc.max_receive_message_length': 1_000_000 } };
  const closed = await read(id, { connectionOptions });
  expect(closed).toMatchObject({ digest: open.digest, pages: 1 });
  expect(closed.refusedDownloads).toBeGreaterThan(0);
  expect(closed.downloads).toBeLessThan(150);
});

test('a small closed conversation downloads no history', async () => {
  const { run, id } = await setUp({ script: [prose(1000)] });
  await run();
  expect(await read(id)).toMatchObject({ pages: 1, downloads: 0 });
});
