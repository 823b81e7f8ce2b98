import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { defaultPayloadConverter } from '@temporalio/common';
import { DefaultLogger } from '@temporalio/worker';
import { defineAgent, subAgent } from 'durable-claude';
import { folderStore } from 'durable-claude/stores';
import { fault, reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { z } from 'zod';
import { aesGcmCodec } from '../../examples/encryption/codec';
import { runExample, startHostWorker, useRuntime } from '../fixtures/host/support';
import { filesIn } from '../history/support';
import {
  answer,
  eventually,
  historiesOf,
  isSummary,
  latch,
  newFolder,
  newId,
  setUp,
  stage,
  tool,
  untilStatus,
} from '../support';

const logs = [];
useRuntime({ logger: new DefaultLogger('TRACE', (entry) => logs.push(entry)) });

const encrypting = () => ({ payloadCodecs: [aesGcmCodec({ one: randomBytes(32) }, 'one')] });

/** Every string in a value, and its bytes read as text. */
function textsIn(value) {
  if (typeof value === 'string') return [value];
  if (ArrayBuffer.isView(value)) return [Buffer.from(value as Uint8Array).toString('latin1')];
  return typeof value === 'object' && value !== null ? Object.entries(value).flat().flatMap(textsIn) : [];
}

const canary = (name) => `<canary ${name}>`;
const canariesIn = (value) =>
  [
    ...new Set(textsIn(value).flatMap((text) => [...text.matchAll(/<canary ([a-z ]+)>/g)].map(([, name]) => name))),
  ].sort((a, b) => a.localeCompare(b));

/** What the server holds for a workflow and all that it started, with no codec applied. */
async function recordsOf(client, id) {
  const histories = await historiesOf(client, id);
  const children = histories
    .flatMap(({ events }) => events)
    .flatMap((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? []);
  const { raw, type } = await client.workflow.getHandle(id).describe();
  return [{ type, raw, histories }, ...(await Promise.all(children.map((child) => recordsOf(client, child)))).flat()];
}

/** The server forgets heartbeats and last failures once an activity ends, so they are read while it retries. */
const retrying = (client, id, activity) =>
  eventually(async () => {
    const { raw } = await client.workflow.getHandle(id).describe();
    return raw.pendingActivities.find(({ activityType, lastFailure }) => activityType.name === activity && lastFailure);
  });

const IN_HISTORY = [
  'answer',
  'api refusal',
  'approval reason',
  'approver',
  'context',
  'invalid context',
  'invalid history',
  'invalid tool input',
  'paged result',
  'prompt',
  'result',
  'sub agent answer',
  'sub agent task',
  'summary',
  'system prompt',
  'thinking',
  'tool error',
  'tool input',
];
const WHILE_PENDING = ['api error', 'hook error', 'live text', 'tool error'];

/** Takes canaries through every path, checking that each still works. Returns what Temporal and the store could see. */
async function plantCanaries(dataConverter) {
  const queue = [];
  const folder = newFolder();
  const { agents, client, claude, taskQueue, startWorker } = await stage({
    dataConverter,
    store: folderStore(folder),
    searchAttributes: true,
    script: (request) => (isSummary(request) ? canary('summary') : queue.shift()),
  });
  const secondAttempt = latch();
  const compactions = [];
  const refund = tool('refund', () => 'Refunded.', { approval: true });
  const flaky = async (_, { attempt }) => {
    if (attempt > 1) await secondAttempt.opened;
    throw new Error(canary('tool error'));
  };
  const agent = defineAgent({
    name: 'test',
    system: canary('system prompt'),
    context: z.strictObject({ user: z.string() }),
    contextWindow: 50_000,
    limits: { maxResultChars: 300_000 },
    tools: [
      tool('lookUp', () => canary('result')),
      tool('strict', () => 'ok', { input: z.strictObject({}) }),
      tool('flaky', flaky, { retry: { maximumAttempts: 2, initialInterval: 1 } }),
      tool('download', () => canary('paged result').repeat(12_000)),
      subAgent(defineAgent({ name: 'clerk', tools: [refund] }), { description: 'Handles refunds.' }),
    ],
    onApprovalRequest() {
      throw new Error(canary('hook error'));
    },
    onCompact: ({ summary }) => compactions.push(summary),
  });
  await startWorker(agent, { rollover: { bytes: 100_000 } });
  const context = { user: canary('context') };
  const chat = agents.conversation('test', { id: newId(), context });
  const pending = [];

  queue.push(
    reply.calls(
      [
        { name: 'lookUp', input: { query: canary('tool input') } },
        { name: 'strict', input: { [canary('invalid tool input')]: 1 } },
        { name: 'flaky', input: {} },
      ],
      { thinking: canary('thinking') },
    ),
    reply.call('clerk', { task: canary('sub agent task') }),
    reply.call('refund', { order: canary('tool input') }),
    canary('sub agent answer'),
    reply.call('download', {}),
    canary('answer'),
  );
  const turn = await chat.send(canary('prompt'));
  pending.push(await retrying(client, chat.id, 'claudeAgent.tool'));
  secondAttempt.open();
  const { approvals } = await untilStatus(chat, 'needs_approval');
  pending.push(await retrying(client, chat.id, 'claudeAgent.notify'));
  await eventually(async () => (await agents.list({ status: 'needs_approval', agent: 'test' }))[0]?.id === chat.id);
  await chat.deny(approvals[0].id, { by: canary('approver'), reason: canary('approval reason') });
  await expect(chat.approve(approvals[0].id)).rejects.toMatchObject({ code: 'already_decided' });
  expect((await turn.result()).text).toBe(canary('answer'));
  expect(compactions).toEqual([canary('summary')]);

  queue.push(fault.status(529, { message: canary('api error') }), fault.silence(canary('live text')));
  let live = '';
  for await (const event of (await chat.send('More')).events()) {
    if (event.type === 'text' && (live += event.text) === canary('live text')) break;
  }
  expect(live).toBe(canary('live text'));
  pending.push(await retrying(client, chat.id, 'claudeAgent.ask'));
  await chat.stop();
  await chat.close();
  await client.workflow.getHandle(chat.id).result();

  const failed = [newId(), newId(), newId()];
  queue.push(fault.status(400, { message: canary('api refusal') }));
  await expect(agents.run('test', { id: failed[0], message: 'Go', context })).rejects.toThrow(canary('api refusal'));
  await expect(
    agents.run('test', { id: failed[1], message: 'Go', context: { ...context, [canary('invalid context')]: 1 } }),
  ).rejects.toThrow(canary('invalid context'));
  // AgentClient would refuse this before Temporal saw it. A client in another language does not.
  const messages = [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: canary('invalid history') }] }];
  const args = [{ agent: 'test', message: 'Go', context, messages }];
  await expect(
    client.workflow.execute('claudeAgent', { workflowId: failed[2], taskQueue, args }),
  ).rejects.toMatchObject({ cause: { type: 'invalid_input' } });

  const records = (await Promise.all([chat.id, ...failed].map((id) => recordsOf(client, id)))).flat();
  expect(records.map(({ type }) => type)).toContain('claudeAgentCarrier');
  expect(records.filter(({ type }) => type === 'claudeAgent')).toHaveLength(failed.length + 2);
  expect(textsIn(records)).toEqual(expect.arrayContaining(['page', 'ClaudeAgentStatus']));
  expect(claude.rejections).toEqual([]);
  const objects = filesIn(folder).map((key) => [key, readFileSync(join(folder, key))]);
  return { stored: canariesIn(records), pending: canariesIn(pending), inStore: canariesIn(objects) };
}

describe('what Temporal stores', () => {
  test('shows every canary without a codec', async () => {
    const { stored, pending, inStore } = await plantCanaries(undefined);
    expect(stored).toEqual(expect.arrayContaining(IN_HISTORY));
    expect(pending).toEqual(WHILE_PENDING);
    expect(inStore).toEqual(
      expect.arrayContaining(['prompt', 'context', 'paged result', 'sub agent answer', 'summary']),
    );
  });

  test('shows none with a codec alone', async () => {
    expect(await plantCanaries(encrypting())).toEqual({ stored: [], pending: [], inStore: [] });
  });

  test('shows none with a codec and encoded failures', async () => {
    const failureConverterPath = join(__dirname, '../../examples/encryption/failure-converter.ts');
    const dataConverter = { ...encrypting(), failureConverterPath };
    const script = [fault.status(400, { message: canary('api refusal') })];
    const { agents, client, startWorker } = await stage({ script, dataConverter });
    await startWorker(defineAgent({ name: 'test' }));
    const id = newId();

    await expect(agents.run('test', { id, message: canary('prompt') })).rejects.toThrow(canary('api refusal'));
    const records = await recordsOf(client, id);
    expect(textsIn(records)).toContain('Encoded failure');
    expect(canariesIn(records)).toEqual([]);
  });

  test("shows none when a host's workflow lets an AgentError through", async () => {
    const dataConverter = encrypting();
    const script = [fault.status(400, { message: canary('api refusal') })];
    const { claude, client, taskQueue } = await stage({ script, dataConverter });
    const plugin = agentPlugin({ agents: [defineAgent({ name: 'test' })], anthropic: claude.client() });
    await startHostWorker({ taskQueue, dataConverter, plugins: [plugin] });
    const workflowId = newId();

    const failure = await client.workflow
      .execute('delegate', { taskQueue, workflowId, args: ['test', { message: canary('prompt') }] })
      .catch((error) => error.cause);
    expect(failure.details[0].message).toContain(canary('api refusal'));
    expect(canariesIn(await recordsOf(client, workflowId))).toEqual([]);
  });

  test('shows none when the codec comes from a plugin that is listed after ours', async () => {
    const dataConverter = encrypting();
    const script = [fault.status(400, { message: canary('api refusal') })];
    const { agents, claude, client, taskQueue } = await stage({ script, dataConverter });
    const plugin = agentPlugin({ agents: [defineAgent({ name: 'test' })], anthropic: claude.client() });
    await startHostWorker({
      taskQueue,
      plugins: [plugin, { name: 'encryption', configureWorker: (options) => ({ ...options, dataConverter }) }],
    });
    const id = newId();

    await expect(agents.run('test', { id, message: canary('prompt') })).rejects.toThrow(canary('api refusal'));
    expect(canariesIn(await recordsOf(client, id))).toEqual([]);
  });
});

test('the API key enters neither history nor logs, even when errors echo it', async () => {
  const { claude, client, chat, id } = await setUp();
  const message = `Bad header x-api-key: ${claude.apiKey}`;
  const held = latch();
  const script = [
    () => fault.status(500, { message }),
    () => held.opened.then(() => fault.status(401, { message })),
    () =>
      fault.raw(`event: error\ndata: ${JSON.stringify({ type: 'error', error: { type: 'api_error', message } })}\n\n`),
    () => fault.status(400, { message }),
    () => 'Fine.',
  ];
  claude.play(() => script.shift()());

  const turn = await chat.send('Go');
  const pending = await retrying(client, id, 'claudeAgent.ask');
  held.open();
  const { blocked } = await untilStatus(chat, 'blocked');
  await chat.resume();
  const failure = await turn.result().catch((error) => error);
  await answer(chat, 'Again');

  const logged = inspect(logs, { depth: 8, maxArrayLength: null, maxStringLength: null });
  for (const place of [pending, blocked, failure.message, await recordsOf(client, id), logged]) {
    const text = textsIn(place).join('\n');
    expect(text).toContain('x-api-key: [redacted]');
    expect(text.includes(claude.apiKey)).toBe(false);
  }
});

describe('the encryption example', () => {
  const [old, fresh] = [randomBytes(32), randomBytes(32)];
  const payload = defaultPayloadConverter.toPayload('secret');

  test('reads what an earlier key wrote, and names a key that it lacks', async () => {
    const written = await aesGcmCodec({ old }, 'old').encode([payload]);
    const [read] = await aesGcmCodec({ old, fresh }, 'fresh').decode(written);
    expect(defaultPayloadConverter.fromPayload(read)).toBe('secret');
    await expect(aesGcmCodec({ fresh }, 'fresh').decode(written)).rejects.toThrow('32-byte key named "old"');
  });

  test('refuses a payload that was altered', async () => {
    const codec = aesGcmCodec({ old }, 'old');
    const [written] = await codec.encode([payload]);
    written.data[20] ^= 1;
    await expect(codec.decode([written])).rejects.toThrow('unable to authenticate');
  });

  test('runs a turn that only the holder of the key can read', async () => {
    const { claude, client } = await stage({
      script: [canary('answer')],
      dataConverter: { payloadCodecs: [aesGcmCodec({ PAYLOAD_KEY: old }, 'PAYLOAD_KEY')] },
    });
    const env = { PAYLOAD_KEY: old.toString('base64') };
    const { id, text } = JSON.parse((await runExample('encryption', claude, { args: [canary('prompt')], env })).stdout);

    expect(text).toBe(canary('answer'));
    expect(await client.workflow.getHandle(id).result()).toMatchObject({ text });
    expect(canariesIn(await recordsOf(client, id))).toEqual([]);
  });
});
