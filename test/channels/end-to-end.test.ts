// A real worker and AgentClient, each with a connection of its own to a real Redis.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { aesGcmCodec } from '../../examples/encryption/codec';
import { afterTest, connect, eventually, latch, newId, serve, stage, tool } from '../support';
import { describeWithRedis, useRedis } from '../support/redis';
import { holdReplies } from './held-reply';

/** A heartbeat carries only the last 8,000 characters. So a reader gets three pieces at once only through Redis. */
const PIECE_CHARS = 3000;
const PIECES = 12;

/** No part of it repeats, so text that is lost, doubled or someone else's shows. */
const storyOf = (word, pieces = PIECES) =>
  Array.from({ length: PIECES * PIECE_CHARS }, (_, index) => `${word}${index} `)
    .join('')
    .slice(0, pieces * PIECE_CHARS);
const storyteller = ({ messages }) => {
  const last = [messages.at(-1).content].flat().at(-1);
  return reply.text(storyOf(last.text ?? last), { chunkChars: PIECE_CHARS });
};

async function withStoryteller({ dataConverter }: any = {}) {
  const redis = await useRedis();
  const staged = await stage({ script: storyteller, dataConverter });
  const { claude, client, taskQueue, startWorker } = staged;
  const { anthropic, allow } = holdReplies(claude);
  const startTelling = async (options = {}) => {
    await startWorker(defineAgent({ name: 'test' }), { anthropic, channel: redis.channel(), ...options });
    // A worker waits for its requests before it stops.
    afterTest(() => allow(Infinity));
  };
  await startTelling();
  const newClient = (options = {}) => new AgentClient({ client, taskQueue, channel: redis.channel(), ...options });
  const streams = () => redis.command('KEYS', '*');
  const payloadsIn = async (key) =>
    (await redis.command('XRANGE', key, '-', '+')).map(([, [, entry]]) => JSON.parse(entry));
  return { ...staged, redis, allow, startTelling, newClient, streams, payloadsIn };
}

/** Follows a turn in the background. */
function watch(turn) {
  const leaving = new AbortController();
  const events = [];
  const ended = (async () => {
    for await (const event of turn.events({ signal: leaving.signal })) events.push(event);
  })();
  afterTest(() => (leaving.abort(), ended.catch(() => {})));
  const text = () => events.map((event) => (event.type === 'text' ? event.text : '')).join('');
  return {
    async shows(expected) {
      await eventually(() => text().length >= expected.length);
      expect(text()).toBe(expected);
    },
    async endsWith(expected) {
      await ended;
      expect(text()).toBe(expected);
      expect(events.filter(({ type }) => type === 'retry')).toEqual([]);
    },
  };
}

describeWithRedis('live text through Redis', () => {
  test('a late reader gets the whole reply so far, and then the rest', async () => {
    const { allow, newClient } = await withStoryteller();
    const id = newId();
    const turn = await newClient().conversation('test', { id }).send('a');
    const early = watch(turn);
    for (const pieces of [1, 2, 6]) {
      allow(pieces);
      await early.shows(storyOf('a', pieces));
    }

    const late = watch(newClient().get(id).turn(turn.id));
    await late.shows(storyOf('a', 6));
    allow(10);
    for (const reader of [early, late]) await reader.shows(storyOf('a', 10));
    allow(Infinity);
    for (const reader of [early, late]) await reader.endsWith(storyOf('a'));
  });

  test('a reader with no channel still gets text before the reply ends', async () => {
    const { allow, newClient } = await withStoryteller();
    const reader = watch(await newClient({ channel: undefined }).start('test', { message: 'a' }));
    allow(2);
    await reader.shows(storyOf('a', 2));
    allow(Infinity);
    await reader.endsWith(storyOf('a'));
  });

  test('text is encoded with the user’s codec, which is told whose it is', async () => {
    const codecFor = ({ namespace, workflowId }: any) =>
      aesGcmCodec({ key: createHash('sha256').update(`${namespace}/${workflowId}`).digest() }, 'key');
    const codec = {
      encode: (payloads, context) => codecFor(context).encode(payloads),
      decode: (payloads, context) => codecFor(context).decode(payloads),
    };
    const { allow, newClient, streams, payloadsIn } = await withStoryteller({
      dataConverter: { payloadCodecs: [codec] },
    });
    allow(4);
    await watch(await newClient().start('test', { message: 'secret' })).shows(storyOf('secret', 4));

    const [key, ...others] = await streams();
    expect(others).toEqual([]);
    const payloads = await payloadsIn(key);
    expect(payloads).not.toEqual([]);
    for (const { metadata, data, ...rest } of payloads) {
      expect([atob(metadata.encoding), rest]).toEqual(['binary/encrypted', {}]);
      expect(atob(data)).not.toContain('secret');
    }
  });

  test('all that a turn and its stop leave in Redis expires, and the turn can be read without it', async () => {
    const { allow, newClient, redis, streams } = await withStoryteller();
    const chat = newClient().conversation('test', { id: newId() });
    const stopped = await chat.send('a');
    allow(4);
    await watch(stopped).shows(storyOf('a', 4));
    await chat.stop();
    await expect(stopped.result()).rejects.toMatchObject({ code: 'stopped' });
    const turn = await chat.send('b');
    await watch(turn).shows(storyOf('b', 4));
    allow(Infinity);
    await turn.result();

    const keys = await streams();
    expect(keys).toHaveLength(3);
    for (const key of keys) {
      const seconds = await redis.command('TTL', key);
      expect(seconds).toBeGreaterThan(0);
      expect(seconds).toBeLessThanOrEqual(600);
    }
    await redis.command('FLUSHALL');
    await watch(newClient().get(chat.id).turn(turn.id)).endsWith(storyOf('b'));
  });

  test('text never crosses conversations, namespaces, or two uses of one id', async () => {
    const { allow, client, newClient, startTelling } = await withStoryteller();
    const namespace = newId();
    await client.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as any },
    });
    const elsewhere = new Client({ connection: client.connection, namespace });
    await eventually(() => elsewhere.workflow.count().catch(() => undefined));
    await startTelling({ namespace });
    const [here, there, id] = [newClient(), newClient({ client: elsewhere }), newId()];
    const tell = async (agents, chatId, word) => watch(await agents.conversation('test', { id: chatId }).send(word));

    const readers = {
      a: await tell(here, id, 'a'),
      b: await tell(here, `${id}:1`, 'b'),
      c: await tell(there, id, 'c'),
    };
    allow(4);
    for (const [word, reader] of Object.entries(readers)) await reader.shows(storyOf(word, 4));
    allow(Infinity);
    for (const [word, reader] of Object.entries(readers)) await reader.endsWith(storyOf(word));

    // The first conversation's text is still in Redis when another takes its id.
    await here.get(id).close();
    await client.workflow.getHandle(id).result();
    await client.workflowService.deleteWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: id },
    });
    const isGone = () =>
      client.workflow
        .getHandle(id)
        .describe()
        .then(
          () => false,
          () => true,
        );
    await eventually(isGone);
    allow(4);
    await (await tell(newClient(), id, 'd')).shows(storyOf('d', 4));
  });

  test.each([
    ['is killed', 'kill', 'start'],
    ['hangs', 'freeze', 'thaw'],
  ])('when Redis %s in mid-reply, text goes on, and nothing is lost or doubled', async (_, fail, recover) => {
    const { allow, claude, newClient, redis } = await withStoryteller();
    const id = newId();
    const turn = await newClient().conversation('test', { id }).send('a');
    const reader = watch(turn);
    allow(4);
    await reader.shows(storyOf('a', 4));

    await redis[fail]();
    for (const pieces of [5, 7]) {
      allow(pieces);
      await reader.shows(storyOf('a', pieces));
    }

    await redis[recover]();
    allow(11);
    await reader.shows(storyOf('a', 11));
    const late = watch(newClient().get(id).turn(turn.id));
    await late.shows(storyOf('a', 11));

    await redis[fail]();
    allow(Infinity);
    for (const each of [reader, late]) await each.endsWith(storyOf('a'));
    expect((await turn.result()).text).toBe(storyOf('a'));
    expect(claude.requests).toHaveLength(1);
  });
});

describeWithRedis('a stop', () => {
  /** Runs a tool that waits to be aborted, on a worker other than the one that runs the workflow. */
  async function withWaitingTool({ delegates = false, heartbeatInterval }: any) {
    const redis = await useRedis();
    const script = ({ tools }) => reply.call(tools[0].name, { task: 'Wait' });
    const { agents, claude, startWorker, taskQueue } = await stage({ script });
    const [started, aborted] = [latch(), latch()];
    const wait = tool('wait', (_, { signal }) => (started.open(), once(signal, 'abort').then(aborted.open)), {
      timeout: '2h',
    });
    const waiter = defineAgent({ name: 'waiter', tools: [wait], heartbeatTimeout: '1h' });
    const agent = delegates
      ? defineAgent({ name: 'boss', tools: [subAgent(waiter, { description: 'Waits.' })] })
      : waiter;
    await startWorker(agent, { channel: redis.channel(), enableNonLocalActivities: false });
    const plugin = agentPlugin({
      agents: [agent],
      anthropic: claude.client(),
      channel: redis.channel(),
      heartbeatInterval,
    });
    serve(await Worker.create({ connection: await connect(), taskQueue, plugins: [plugin], shutdownGraceTime: 0 }));
    const chat = agents.conversation(agent.name, { id: newId() });
    const turn = await chat.send('Go');
    await started.opened;
    return { redis, chat, turn, aborted: aborted.opened };
  }

  test.each([
    ['a tool', false],
    ['a sub-agent’s tool', true],
  ])('reaches %s on another worker, which would not ask for many minutes', async (_, delegates) => {
    const { chat, turn, aborted } = await withWaitingTool({ delegates, heartbeatInterval: '1h' });
    await chat.stop();
    await aborted;
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
  });

  test('reaches a tool by its heartbeats while Redis is down', async () => {
    const { redis, chat, turn, aborted } = await withWaitingTool({});
    await redis.kill();
    await chat.stop();
    await aborted;
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
  });
});
