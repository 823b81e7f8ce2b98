// A program written against 0.1.0, which uses every export, option and field. It is compiled and never run.
// It must compile against every later release, so do not edit it.
import Anthropic from '@anthropic-ai/sdk';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import type { Client } from '@temporalio/client';
import type { ApplicationFailure } from '@temporalio/common';
import type { NativeConnection, Worker, WorkerPlugin } from '@temporalio/worker';
import { defineAgent, defineTool, fromRunnableTool, mcpServer, subAgent, ToolError } from 'durable-claude';
import type { Agent, AgentOptions, Tool, ToolCall, ToolOptions } from 'durable-claude';
import { AgentClient, AgentError } from 'durable-claude/client';
import type { AgentErrorCode, Approval, Content, Conversation, ConversationState } from 'durable-claude/client';
import type { ConversationSummary, Decision, Message, Status, Turn, TurnEvent } from 'durable-claude/client';
import type { TurnResult, Usage, WaitOptions } from 'durable-claude/client';
import { fault, reply, startFakeClaude, startHarness } from 'durable-claude/testing';
import type { FakeClaude, FakeRequest, Harness, Script } from 'durable-claude/testing';
import { agentPlugin, createAgentWorker } from 'durable-claude/worker';
import type { AgentPluginOptions, AgentWorkerOptions, ClaudeClient } from 'durable-claude/worker';
import * as workflow from 'durable-claude/workflow';
import { z } from 'zod';

/** Compiles only if the value has at least this type. */
declare function has<T>(value: T): void;
declare const signal: AbortSignal;

// Defining agents

const Tenant = z.object({ tenant: z.string() });
type Tenant = z.infer<typeof Tenant>;

const payOptions: ToolOptions<{ amount: number }, Tenant> = {
  name: 'pay',
  description: 'Pays.',
  input: z.object({ amount: z.number() }),
  context: Tenant,
  approval: { when: async ({ amount }, { context }) => amount > context.tenant.length, timeout: '7 days' },
  atMostOnce: true,
  timeout: 1000,
  type: 'custom',
  strict: true,
  cache_control: { type: 'ephemeral' },
  defer_loading: false,
  allowed_callers: ['direct'],
  eager_input_streaming: false,
  input_examples: [{ amount: 1 }],
  run({ amount }, call: ToolCall<Tenant>) {
    has<{ context: Tenant; idempotencyKey: string; conversationId: string; callId: string; attempt: number }>(call);
    has<AbortSignal>(call.signal);
    throw new ToolError([{ type: 'text', text: amount.toFixed() }], { cause: new ToolError('No.').content });
  },
};

// Tests of a tool's body build its call by hand.
has<ToolCall<Tenant>>({
  context: { tenant: 'a' },
  idempotencyKey: 'key',
  signal,
  conversationId: 'id',
  callId: 'call',
  attempt: 1,
});

const look: Tool = defineTool({
  name: 'look',
  input_schema: { type: 'object' },
  approval: false,
  local: true,
  retry: { maximumAttempts: 2, initialInterval: '1s' },
  run: async (input) => input.anything,
});

const helperOptions: AgentOptions = { name: 'helper' };
const helper: Agent = defineAgent(helperOptions);
has<string[]>([look.name, helper.name]);

const runnable = betaZodTool({ name: 'add', description: '', inputSchema: z.object({ a: z.number() }), run: () => '' });

const support = defineAgent({
  name: 'support',
  model: 'any-model',
  system: [{ type: 'text', text: 'Be brief.' }],
  tools: [
    defineTool(payOptions),
    look,
    subAgent(helper, { description: 'Helps.', name: 'ask', approval: { when: ({ task }) => task.length > 1 } }),
    fromRunnableTool(runnable),
    fromRunnableTool(runnable, { approval: { when: ({ a }) => a > 1 }, timeout: '1s', local: true }),
    mcpServer({ name: 'a', command: 'node', args: ['a.js'], env: process.env, cwd: '.', listTimeout: '5s' }),
    mcpServer({ name: 'b', url: 'http://127.0.0.1', headers: { a: 'b' }, tools: ['x'], atMostOnce: true }),
    mcpServer({ name: 'c', url: new URL('http://127.0.0.1'), perTool: { x: false, y: { approval: true } } }),
    mcpServer({ name: 'd', command: 'node', approval: true, timeout: '1m', retry: { maximumAttempts: 1 } }),
    { type: 'web_search_20250305', name: 'web_search' },
  ],
  parallelCalls: false,
  context: Tenant,
  output: z.object({ total: z.number() }),
  limits: {
    maxSteps: 1,
    maxTokens: 1,
    maxCost: 1,
    maxParallelCalls: 1,
    maxResultChars: 1,
    blockedFor: '1h',
    missingToolGrace: 1,
    streamIdle: '1m',
  },
  prices: { 'any-model': { input: 1, output: 1, cacheWrite: 1, cacheRead: 1 }, other: { input: 1, output: 1 } },
  heartbeatTimeout: '3s',
  contextWindow: 1000,
  params: { max_tokens: 1, cache_control: null, betas: ['any'], thinking: { type: 'adaptive' } },
  onApprovalRequest: (request) => has<Approval & { conversationId: string; context: Tenant }>(request),
  onCompact: (event) => has<{ conversationId: string; context: Tenant; messages: Message[]; summary: string }>(event),
});
has<Agent<Tenant, { total: number }>>(support);

// Clients

type Tokens = Record<`${'input' | 'output' | 'cache_creation_input' | 'cache_read_input'}_tokens`, number>;
type Totals = { text: string; usage: Record<string, Tokens>; steps: number };

has<Usage>({
  model: { input_tokens: 1, output_tokens: 1, cache_creation_input_tokens: 1, cache_read_input_tokens: 1 },
});
has<TurnResult>({ text: '', stopReason: 'end_turn', usage: {}, steps: 1 });
has<Status[]>(['idle', 'running', 'needs_approval', 'blocked', 'closed']);
has<AgentErrorCode[]>(['invalid_input', 'unknown_agent', 'invalid_context', 'context_mismatch', 'too_large']);
has<AgentErrorCode[]>(['queue_full', 'closed', 'stopped', 'blocked', 'rejected', 'unavailable', 'refusal']);
has<AgentErrorCode[]>(['max_tokens', 'context_window', 'unexpected_stop', 'invalid_output', 'step_limit']);
has<AgentErrorCode[]>(['token_limit', 'cost_limit', 'hook_failed', 'internal', 'unknown_approval']);
has<AgentErrorCode[]>(['already_decided', 'not_found', 'id_in_use', 'timeout', 'forgotten']);

const wait: WaitOptions = { timeout: '1s', signal };
const message: Content = [{ type: 'text', text: 'Hello' }];
const messages: Message[] = [
  { role: 'user', content: 'Hello' },
  { role: 'assistant', content: message },
];
const context = { tenant: 'a' };

export async function talk(client: Client) {
  has<AgentClient>(new AgentClient({ client }));
  const agents = new AgentClient({ client, taskQueue: 'queue', searchAttributes: true });
  const result = await agents.run<typeof support>('support', {
    message,
    messages,
    context,
    id: 'a',
    timeout: 1,
    signal,
  });
  has<Totals & { output: { total: number }; stopReason: 'end_turn' | 'stop_sequence' }>(result);
  has<[number | undefined, true | undefined]>([result.cost, result.truncated]);
  // @ts-expect-error The agent declares a context, so a run needs one.
  await agents.run<typeof support>('support', { message });
  has<Turn>(await agents.start('helper', { message: 'Hello', id: 'a', messages, ...wait }));

  for (const row of await agents.list({ status: 'idle', agent: 'support', limit: 1, timeout: 1, signal })) {
    has<ConversationSummary & { id: string; status: Status; startedAt: Date }>(row);
    has<[string | undefined, Date | undefined]>([row.agent, row.closedAt]);
  }
  has<Conversation>(agents.get('a'));
  const chat: Conversation<{ total: number }> = agents.conversation<typeof support>('support', {
    id: 'a',
    context,
    messages,
  });
  const turn = await chat.send(message, { messageId: 'a', steer: true, timeout: 1, signal });
  has<string[]>([chat.id, turn.id, turn.conversationId]);
  has<number>((await chat.turn('a').result(wait)).output.total);
  for await (const event of turn.events(wait)) readEvent(event);
  readState(await chat.state(wait));
  has<Message[]>(await chat.transcript(wait));
  readDecision(await chat.approve('a', { by: 'finance', reason: 'Fine', timeout: 1, signal }));
  readDecision(await chat.deny('a', { by: 'finance', reason: 'No', timeout: 1, signal }));
  has<boolean>((await chat.upgrade(wait)).changed);
  has<Promise<void>[]>([chat.stop(wait), chat.resume(wait), chat.close(wait)]);
  has<unknown[]>([agents.list(), chat.send('Hi'), chat.state(), chat.approve('a'), chat.deny('a'), chat.upgrade()]);
  has<unknown[]>([chat.transcript(), chat.stop(), chat.resume(), chat.close(), turn.result(), turn.events()]);

  const error = new AgentError({ code: 'closed', message: 'Closed.' });
  has<Totals & ApplicationFailure & { code: AgentErrorCode; cost: number | undefined }>(error);
  has<string | undefined>(error.requestId);
}

function readEvent(event: TurnEvent) {
  has<number>(event.step);
  if (event.type === 'step') return;
  if (event.type === 'text' || event.type === 'thinking') has<string>(event.text);
  if (event.type === 'retry' || event.type === 'blocked') has<string>(event.reason);
  if (event.type === 'call') has<{ id: string; tool: string; input: unknown }>(event);
  if (event.type === 'result') has<{ id: string; tool: string; isError: boolean; text: string }>(event);
  if (event.type === 'approval') readApproval(event);
  if (event.type === 'decision') readDecision(event);
  if (event.type === 'compaction') has<number>(event.dropped);
}

function readState(state: ConversationState) {
  has<{ agent: string; status: Status; queued: number; usage: Usage }>(state);
  has<(string | undefined)[]>([state.model, state.turnId, state.blocked?.reason, state.blocked?.since]);
  has<number | undefined>(state.cost);
  state.approvals.forEach(readApproval);
  state.decisions.forEach(readDecision);
}

function readApproval(approval: Approval) {
  has<Record<'id' | 'tool' | 'agent' | 'callId' | 'requestedAt', string> & { input: unknown }>(approval);
  has<string | undefined>(approval.expiresAt);
}

function readDecision(decision: Decision) {
  has<Record<'id' | 'tool' | 'at', string>>(decision);
  has<(string | undefined)[]>([decision.by, decision.reason]);
  has<Decision['verdict'][]>(['approved', 'denied', 'expired']);
}

// Workers and workflows

const anthropic: ClaudeClient = new Anthropic();
const pluginOptions: AgentPluginOptions = {
  agents: [support, helper],
  anthropic,
  heartbeatInterval: '1s',
  maxConcurrentRequests: 1,
  cacheBytes: 1,
  searchAttributes: true,
  rollover: { events: 20, bytes: 10_000 },
};

export async function serve(connection: NativeConnection) {
  has<WorkerPlugin>(agentPlugin(pluginOptions));
  const options: AgentWorkerOptions = { ...pluginOptions, connection, taskQueue: 'queue', maxCachedWorkflows: 1 };
  has<Worker[]>([await createAgentWorker(options), await createAgentWorker({ agents: [helper] })]);
}

export async function hostWorkflow() {
  const input: workflow.AgentInput = { agent: 'support', message, conversation: false, context, messages };
  has<workflow.TurnResult | { usage: Usage }>(await workflow.claudeAgent(input));
  has<(...args: never[]) => Promise<void>>(workflow.claudeAgentCarrier);
  const options = { message, messages, context, id: 'a', taskQueue: 'queue' };
  has<Totals & { output: { total: number } }>(await workflow.runAgent<typeof support>('support', options));
  has<typeof AgentError>(workflow.AgentError);
}

// Tests

const script: Script = [
  'Text',
  reply.text('Text', { stopReason: null, thinking: '', usage: { input_tokens: 1 }, model: '', message: { id: '' } }),
  reply.call('pay', {}, { text: '', delayMs: 1, chunkDelayMs: 1, chunkChars: 1 }),
  reply.calls([{ name: 'pay', input: {}, id: 'a' }], { stopReason: 'anything' }),
  reply.blocks([{ type: 'anything', field: 1 }]),
  fault.status(500, { message: '', type: '', errorCode: '', details: { paths: [] }, headers: { a: 'b' } }),
  fault.errorEvent('', 'overloaded_error', { holdMs: 1 }),
  fault.cut('', { holdMs: 1 }),
  fault.earlyEnd('', { holdMs: 1 }),
  fault.silence('', { holdMs: 1 }),
  fault.silence(),
  fault.notAMessage(),
  fault.truncatedCall('pay', '{'),
  fault.raw(''),
];

export async function test() {
  has<FakeClaude>(await startFakeClaude());
  const claude = await startFakeClaude({ script, contextWindow: 1, record: false, port: 1 });
  claude.play(async (request: FakeRequest) => request.model);
  has<{ url: string; apiKey: string; rejections: string[] }>(claude);
  for (const request of claude.requests) {
    has<{ body: FakeRequest; headers: object; aborted: boolean; receivedAt: number }>(request);
    has<number | undefined>(request.status);
  }
  has<[Anthropic, NodeJS.ProcessEnv, NodeJS.ProcessEnv]>([claude.client(), claude.env(), claude.env({})]);
  await claude.close();

  await using harness: Harness = await startHarness({ agents: [helper], script, address: '', taskQueue: 'queue' });
  has<{ agents: AgentClient; claude: FakeClaude; client: Client; taskQueue: string }>(harness);
  await harness.close();
}
