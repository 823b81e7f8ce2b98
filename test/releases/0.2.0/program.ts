// A program written against 0.2.0, which uses the exports, options and fields that it added to 0.1.0's.
// It is compiled and never run. It must compile against every later release, so do not edit it.
import Anthropic from '@anthropic-ai/sdk';
import type { Client } from '@temporalio/client';
import { Decline, defineAgent, defineTool, handOff, mcpServer, wakeUp, workflowTool } from 'durable-claude';
import type { Agent, RunningCall } from 'durable-claude';
import { localChannel, redisChannel } from 'durable-claude/channels';
import type { Channel, RedisChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import type { AgentErrorCode, CallRecord, Content, ConversationState, Decision, Message } from 'durable-claude/client';
import type { Recording, Status, StepRecord, TurnEvent, TurnRecord, Usage, Waiting } from 'durable-claude/client';
import { chatHandler } from 'durable-claude/http';
import type { ChatAccess, ChatData, ChatHandlerOptions, ChatMetadata } from 'durable-claude/http';
import { fault, replay, reply, shareServer, startFakeClaude } from 'durable-claude/testing';
import type { ReplayReport } from 'durable-claude/testing';
import { createAgentWorker } from 'durable-claude/worker';
import { runAgent } from 'durable-claude/workflow';
import { z } from 'zod';

/** Compiles only if the value has at least this type. */
declare function has<T>(value: T): void;
declare const signal: AbortSignal;
type Maybe<T> = T | undefined;
type Spent = { usage: Usage; cost?: number };

// Defining agents

const Tenant = z.object({ tenant: z.string() });
type Tenant = z.infer<typeof Tenant>;
type Event = { conversationId: string; context: Tenant };
const input = z.object({ order: z.string() });

const billing = defineAgent({ name: 'billing', batch: true, strictTypes: true });
has<Agent<unknown, unknown, 'billing'>>(billing);

const support = defineAgent({
  name: 'support',
  context: Tenant,
  fallbackModels: ['any-model'],
  batch: { within: '1h' },
  hookTimeout: '1s',
  prices: { 'any-model': { input: 1, output: 1, cacheWrite1h: 1, webSearch: 1 } },
  tools: [
    defineTool({ name: 'sign', input, external: true }),
    defineTool({
      name: 'ship',
      input,
      external: { result: z.string(), timeout: '1 day', background: true },
      run({ order }, call) {
        has<RunningCall<Tenant>>(call);
        call.progress({ order });
      },
    }),
    wakeUp({ max: '7 days' }),
    wakeUp({ max: 1000, maxInARow: 1, name: 'later' }),
    workflowTool({ name: 'pack', input, workflowType: 'pack' }),
    workflowTool({
      name: 'return',
      description: 'Takes a parcel back.',
      input,
      context: Tenant,
      workflowType: 'return',
      taskQueue: 'queue',
      args: ({ order }, { context, idempotencyKey }) => [order, context.tenant, idempotencyKey],
      approval: true,
      timeout: '1h',
    }),
    handOff(billing, { description: 'Bills.' }),
    handOff('sales', { description: 'Sells.', name: 'sell', approval: true }),
    mcpServer({
      name: 'a',
      url: 'http://127.0.0.1',
      headers: async ({ context }) => ({ tenant: context.tenant }),
      defer_loading: true,
      perTool: { x: { defer_loading: false } },
    }),
  ],
  async prepare(event) {
    has<Event>(event);
    return { model: 'any-model', system: 'Hi.', tools: ['sign'], params: { max_tokens: 1 }, limits: { maxCost: 1 } };
  },
  onMessage(event) {
    has<Event & { message: Content; turnId: string }>(event);
    if (event.message === '') throw new Decline('No.', { cause: new Decline() });
    return { message: 'Hello', note: 'A note.' };
  },
  onReply(event) {
    has<Event & { text: string; turnId: string; isSummary?: true }>(event);
    return { text: 'Hello' };
  },
  wrapCall(call, next) {
    has<RunningCall<Tenant> & { tool: string; input: unknown }>(call);
    return next();
  },
  onTurnEnd({ turn, ...event }) {
    has<Event>(event);
    has<Spent & { id: string; number: number; origin: string; status: string }>(turn);
    has<Maybe<{ code: AgentErrorCode; message: string }>>(turn.error);
  },
});
defineAgent({ name: 'quiet', prepare() {}, async onMessage() {}, onReply() {} });

// Channels and workers

const channel: Channel = {
  append: async (key, entry) => has<string[]>([key, entry]),
  async *read(key, options) {
    has<{ after?: string; signal: AbortSignal }>(options);
    yield { position: '1', entry: key };
  },
};
has<Channel[]>([localChannel(), { ...channel, delete: async (keys) => has<string[]>(keys) }]);
has<RedisChannel>(redisChannel({ url: 'redis://127.0.0.1', onError: (error) => has<Error>(error), client: {} }));
has<Promise<void>>(redisChannel('redis://127.0.0.1').close());

export async function serve() {
  await createAgentWorker({
    agents: [support],
    channel,
    anthropic: async ({ context, agent }) => new Anthropic({ apiKey: `${context.tenant} ${agent}` }),
  });
}

// Clients

has<Status>('waiting');
has<AgentErrorCode[]>(['declined', 'unknown_call', 'request_failed']);
const wait = { timeout: 1, signal };
const start = { context: { tenant: 'a' }, owner: 'a', title: 'A parcel' };

export async function talk(client: Client) {
  const agents = new AgentClient({ client, channel });
  const result = await agents.run<typeof support>('support', { message: 'Hello', ...start });
  has<Maybe<readonly string[]>>(result.files);
  for (const { span } of result.citations ?? []) has<readonly [number, number]>(span);
  for (const tokens of Object.values(result.usage))
    has<Maybe<number>[]>([tokens.cache_creation_1h_input_tokens, tokens.web_search_requests]);
  await runAgent<typeof support>('support', { message: 'Hello', ...start });

  for (const row of await agents.list({ status: ['idle'], owner: 'a', cursor: 'a', everyTaskQueue: true })) {
    has<string>(row.cursor);
    has<Maybe<string>[]>([row.owner, row.title, row.parentId]);
    has<Maybe<{ reason: string; answers: number; since: string }>>(row.holdup);
  }

  const chat = agents.conversation<typeof support>('support', { id: 'a', ...start });
  for await (const event of chat.turn('a').events({ subAgents: true, ...wait })) readEvent(event);
  readState(await chat.state());
  has<ConversationState['retrying']>(await chat.retrying(wait));
  (await chat.turns({ limit: 1, before: 'a', ...wait })).forEach(readTurn);
  has<{ model: string; messages: unknown[] }>(await chat.request('a', 1, wait));
  has<unknown>((await chat.approve('a', { input: { order: 'b' } })).input);
  has<{ status: 'accepted' | 'stored' }[]>([await chat.resolve('a', 1, wait), await chat.reject('a', 'No.', wait)]);
  has<{ changed: boolean }>(await chat.upgrade({ agent: 'billing', context: {}, ...wait }));
  has<Promise<void>[]>([chat.rewind('a', wait), chat.delete(wait), chat.turn('a').stop(wait)]);
  has<unknown[]>([chat.retrying(), chat.turns(), chat.request('a', 1), chat.resolve('a'), chat.reject('a', 'No.')]);
  has<unknown[]>([chat.rewind('a'), chat.delete(), chat.turn('a').stop(), chat.export()]);

  const recording = await chat.export(wait);
  has<Message[]>(recording.messages);
  has<[Maybe<string>, Maybe<string>, unknown]>([recording.id, recording.agent, recording.context]);
  has<Maybe<{ id: string; from: number }[]>>(recording.turns);
}

function readEvent(event: TurnEvent) {
  has<Maybe<Record<'agent' | 'conversationId' | 'callId' | 'parentId', string>>>(event.subAgent);
  if (event.type === 'progress') has<{ id: string; tool: string; data: unknown }>(event);
  if (event.type === 'sub_agent') has<Record<'id' | 'tool' | 'agent' | 'conversationId', string>>(event);
  if (event.type === 'waiting') readWaiting(event);
  if (event.type === 'settled') has<Record<'id' | 'tool' | 'verdict', string>>(event);
  if (event.type === 'fallback') has<Record<'from' | 'to' | 'reason', string>>(event);
  if (event.type === 'hand_off') has<Record<'from' | 'to', string>>(event);
  if (event.type === 'repair') has<{ reason: string; changes: string[] }>(event);
}

function readState(state: ConversationState) {
  has<Maybe<string>[]>([state.owner, state.title, state.version, state.batch?.error]);
  has<Maybe<{ id: string; since: string }>>(state.batch);
  has<Maybe<{ what: string; reason: string; attempt: number }[]>>(state.retrying);
  state.waiting.forEach(readWaiting);
}

function readWaiting(waiting: Waiting) {
  has<Record<'id' | 'tool' | 'agent' | 'callId' | 'since', string> & { input: unknown }>(waiting);
  has<[Maybe<string>, Maybe<string>, Maybe<true>]>([waiting.expiresAt, waiting.refused, waiting.background]);
  has<(typeof waiting.kind)[]>(['external', 'timer', 'workflow']);
}

function readTurn(turn: TurnRecord) {
  has<Spent & { id: string; message: Content }>(turn);
  has<(typeof turn.origin)[]>(['user', 'tool', 'timer']);
  has<(typeof turn.status)[]>(['queued', 'running', 'done', 'failed', 'stopped']);
  has<Maybe<string>[]>([turn.agent, turn.startedAt, turn.endedAt, turn.error?.code, turn.error?.message]);
  has<[Maybe<number>, Maybe<number>, Maybe<true>]>([turn.number, turn.cost, turn.compacted]);
  has<Maybe<{ id: string; message: Content; beforeStep: number }[]>>(turn.steering);
  turn.steps.forEach(readStep);
}

function readStep(step: StepRecord) {
  has<Spent & { number: number; text: string; thinking: string; citations: unknown[] }>(step);
  has<Maybe<string>[]>([step.model, step.startedAt, step.repliedAt]);
  has<[Maybe<string[]>, Maybe<number>, Maybe<true>]>([step.files, step.cost, step.unfinished]);
  has<Maybe<{ tokens: number; window: number }>>(step.context);
  has<Maybe<Record<'type' | 'at' | 'reason', string>[]>>(step.setbacks);
  step.calls.forEach(readCall);
}

function readCall(call: CallRecord) {
  has<{ id: string; tool: string; input: unknown }>(call);
  has<[unknown, Maybe<Decision>]>([call.result, call.decision]);
  has<Maybe<boolean>[]>([call.isError, call.queued, call.server]);
  has<Maybe<string>[]>([call.idempotencyKey, call.conversationId, call.endedAt]);
  has<Maybe<{ for: string; from: string; until?: string }[]>>(call.waits);
}

// A chat page's backend

export function route(agents: AgentClient, metadata: ChatMetadata, { approval }: ChatData) {
  const access: ChatAccess = { id: 'a', ...start, title: (text) => text.trim() };
  const options: ChatHandlerOptions = {
    agents,
    agent: 'support',
    authorize: async (request, chatId) => request.headers.has(chatId) && access,
    basePath: '/chat',
    aiVersion: 7,
    approvableTools: ['pay'],
    browserTools: ['sign'],
    allowRewind: false,
    metadata: ({ cost }) => ({ cost }),
    fileUrl: (fileId) => `/files/${fileId}`,
    onError: (error) => has<unknown>(error),
    ...wait,
  };
  has<(request: Request) => Promise<Response>>(chatHandler(options));
  for (const answer of [undefined, null, { id: 'a', title: 'A parcel' }])
    chatHandler({ agents, agent: 'support', aiVersion: 6, authorize: () => answer });

  has<string[]>([metadata.status, approval.toolCallId, approval.tool, approval.status]);
  has<Maybe<string>[]>([metadata.origin, metadata.startedAt, metadata.error?.code, metadata.error?.message]);
  has<[Maybe<number>, Maybe<true>]>([metadata.step, metadata.compacted]);
}

// Tests

export async function test(recording: Recording, afterAll: (cleanUp: () => Promise<void>) => void) {
  const claude = await startFakeClaude({ apiKeys: ['a'], script: (_request, { apiKey }) => apiKey ?? '' });
  claude.play([
    reply.calls([{ name: 'sign', inputJson: '{', leaveOpen: true }], { outrunsCancel: true }),
    fault.cut('', { usage: { input_tokens: 1 } }),
    fault.expired(),
  ]);
  claude.batchFaults.push(fault.status(500));
  has<{ id: string; items: { customId: string }[]; cancelled: boolean; checks: number }[]>(claude.batches);
  for (const { apiKey, batched } of claude.requests) has<[Maybe<string>, Maybe<true>]>([apiKey, batched]);

  const harness = await shareServer(afterAll)({ agents: [support], anthropic: claude.client('a') });
  has<[string, Promise<void>, Promise<void>]>([harness.address, harness.advance('1 day'), harness.advance(1, wait)]);
  await harness.playBack(recording.messages);
  const { chat, turns, changed } = await harness.playBack(recording, { agent: 'support', context: {} });
  has<[string, TurnRecord[]]>([chat.id, turns]);
  for (const call of changed) has<unknown[]>([call.tool, call.input, call.result, call.isError, call.recorded]);

  await replay({ agent: support, recording: recording.messages });
  const report: ReplayReport = await replay({
    agent: support,
    agents: [billing],
    recording,
    anthropic: claude.client(),
    context: {},
    sameCall: (recorded, replayed) => recorded.tool === replayed.tool,
    sameAnswer: async (recorded, replayed) => recorded.trim() === replayed.trim(),
    maxCost: 1,
    maxTokens: 1,
    batch: true,
    onProgress: (progress) => has<{ done: number; total: number }>(progress),
    signal,
  });
  has<Spent & { same: boolean }>(report);
  for (const turn of report.turns) {
    has<Spent & { id: string; message: string; same: boolean }>(turn);
    has<{ calls: { step: number; tool: string; input: unknown }[]; text: string }[]>([turn.recorded, turn.replayed]);
    has<[Maybe<string>, Maybe<Usage>, Maybe<number>]>([turn.error, turn.recorded.usage, turn.recorded.cost]);
  }
}
