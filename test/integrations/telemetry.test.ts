import { inspect } from 'node:util';
import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Client } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, MetricsBuffer, Worker } from '@temporalio/worker';
import { defineAgent, subAgent, ToolError } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { fault, reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { startTracing } from '../../examples/telemetry/tracing';
import { runExample, startHostWorker, useRuntime, workflowsPath } from '../fixtures/host/support';
import { answer, collect, eventually, historiesOf, latch, newId, setUp, stage, tool } from '../support';

const logs = [];
const buffer = new MetricsBuffer({ maxBufferSize: 100_000 });
useRuntime({
  logger: new DefaultLogger('INFO', (entry) => logs.push(entry)),
  telemetryOptions: { metrics: { buffer } },
});
const logged = (id, message) => logs.filter((entry) => entry.message === message && idOf(entry.meta) === id);
const idOf = (meta) => meta.workflowId;

describe('logs and metrics', () => {
  async function eventfulRun() {
    const flaky = (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error('Timed out.')) : 'private result');
    const staged = await setUp({
      script: [
        fault.status(529),
        reply.calls(
          [
            { name: 'flaky', input: { query: 'private input' } },
            { name: 'refusing', input: {} },
          ],
          { usage: { input_tokens: 100, output_tokens: 20, cache_read_input_tokens: 0 } },
        ),
        reply.text('private answer', { usage: { input_tokens: 7, output_tokens: 3, cache_read_input_tokens: 120 } }),
      ],
      system: 'private system prompt',
      tools: [
        tool('flaky', flaky, { retry: { initialInterval: 1 } }),
        tool('refusing', () => Promise.reject(new ToolError('No.'))),
      ],
    });
    await staged.run('private prompt', { context: 'private context' });
    return staged;
  }

  test("logs go through Temporal's logger with fields, and hold none of the conversation", async () => {
    const { id } = await eventfulRun();
    const fields = (message) => logged(id, message).map(({ level, meta }) => ({ level, ...meta }));

    expect(fields('Claude request failed, and will be retried')).toMatchObject([
      { level: 'WARN', failures: 1, reason: expect.stringContaining('529') },
    ]);
    expect(fields('Claude replied')).toMatchObject([
      { level: 'INFO', agent: 'test', step: 1, stopReason: 'tool_use' },
      { step: 2, stopReason: 'end_turn', usage: { 'claude-sonnet-5-6': { output_tokens: 3 } } },
    ]);
    expect(fields('Tool failed')).toMatchObject([{ level: 'WARN', tool: 'flaky', failures: 1 }]);
    expect(fields('Turn ended')).toMatchObject([{ level: 'INFO', steps: 2, ending: 'end_turn' }]);
    const own = logs.filter(({ meta }) => idOf(meta ?? {}) === id);
    expect(inspect(own, { depth: 8 })).not.toContain('private ');
  });

  test('the failure that ends a call is logged as an error', async () => {
    const broken = tool('broken', () => Promise.reject(new Error('Down')), {
      retry: { maximumAttempts: 2, initialInterval: 1 },
    });
    const { id, run } = await setUp({ tools: [broken], script: [reply.call('broken', {}), 'Sorry.'] });
    await run('Go');
    expect(logged(id, 'Tool failed').map(({ level }) => level)).toEqual(['WARN', 'ERROR']);
  });

  test("tokens, steps, failures and tool attempts go through Temporal's metric meter", async () => {
    const { taskQueue } = await eventfulRun();
    const updates = [...buffer.retrieveUpdates()].filter(({ attributes }) => attributes.taskQueue === taskQueue);
    const totals = (name, ...tags) => {
      const sums = {};
      for (const { metric, attributes, value } of updates) {
        const key = tags.map((tag) => attributes[tag]).join(' ');
        if (metric.name === name) sums[key] = (sums[key] ?? 0) + value;
      }
      return sums;
    };

    expect(totals('claude_agent_steps', 'agent', 'stop_reason')).toEqual({ 'test tool_use': 1, 'test end_turn': 1 });
    expect(totals('claude_agent_tokens', 'agent', 'model', 'kind')).toMatchObject({
      'test claude-sonnet-5-6 input_tokens': 107,
      'test claude-sonnet-5-6 output_tokens': 23,
      'test claude-sonnet-5-6 cache_read_input_tokens': 120,
    });
    expect(totals('claude_agent_request_failures', 'model', 'kind')).toEqual({ 'claude-sonnet-5-6 transient': 1 });
    const attempts = { 'test flaky retry': 1, 'test flaky ok': 1, 'test refusing error': 1 };
    expect(totals('claude_agent_tool_attempts', 'agent', 'tool', 'outcome')).toEqual(attempts);
    expect(Object.keys(totals('claude_agent_tool_duration', 'agent', 'tool', 'outcome')).sort()).toEqual(
      Object.keys(attempts).sort(),
    );
  });

  test('count the tokens of a batch', async () => {
    const { run } = await setUp({ batch: true, script: [reply.text('Done', { usage: { output_tokens: 77 } })] });
    await run();
    const counts = [...buffer.retrieveUpdates()].filter(({ metric }) => metric.name.endsWith('claude_agent_tokens'));
    const output = counts.filter(({ attributes }) => attributes.kind === 'output_tokens');
    expect(output).toMatchObject([{ value: 77, attributes: { model: 'claude-sonnet-5-6 (batch)' } }]);
  });
});

describe('traces', () => {
  const exporter = new InMemorySpanExporter();
  const tracing = startTracing(new SimpleSpanProcessor(exporter));
  let workflowBundle;
  beforeAll(async () => {
    workflowBundle = await bundleWorkflowCode({
      workflowsPath,
      plugins: [tracing],
      logger: new DefaultLogger('ERROR'),
    });
  });
  beforeEach(() => exporter.reset());

  async function traced({ script, tools = [tool('work', () => 'ok')], rollover, worker }: any) {
    const { claude, taskQueue, client } = await stage({ script });
    const served = [defineAgent({ name: 'test', tools })];
    await startHostWorker({
      taskQueue,
      workflowBundle,
      plugins: [tracing, agentPlugin({ agents: served, anthropic: claude.client(), rollover })],
      ...worker,
    });
    const agents = new AgentClient({
      client: new Client({ connection: client.connection, plugins: [tracing] }),
      taskQueue,
    });
    return { claude, client, agents, chat: agents.conversation('test', { id: newId() }) };
  }

  /** Runs `work` as a web request would, under a span of the caller's. Returns the trace's id. */
  const request = (work) =>
    trace.getTracer('test').startActiveSpan('request', async (span) => {
      await work();
      span.end();
      return span.spanContext().traceId;
    });

  const spans = () => exporter.getFinishedSpans();
  const tracesOf = (name) => spans().flatMap((span) => (span.name === name ? span.spanContext().traceId : []));
  const CLAUDE_SPAN = 'anthropic.messages.create';
  const TOOL_SPAN = 'RunActivity:claudeAgent.tool';

  test("a run is one trace, with the Anthropic SDK's spans, the tools' own and a sub-agent's", async () => {
    const query = () => trace.getTracer('test').startSpan('query').end();
    const clerk = defineAgent({ name: 'clerk', tools: [tool('work', query)] });
    const { agents } = await traced({
      script: [reply.call('clerk', { task: 'Work' }), reply.call('work', {}), 'Worked.', 'Done.'],
      tools: [subAgent(clerk, { description: 'Works.' })],
    });
    const traceId = await request(() => agents.run('test', { message: 'private prompt' }));

    expect([...new Set(spans().map((span) => span.spanContext().traceId))]).toEqual([traceId]);
    const parentsOf = (name) =>
      spans()
        .filter((span) => span.name === name)
        .map(({ parentSpanId }) => spans().find((span) => span.spanContext().spanId === parentSpanId).name);
    expect(parentsOf(CLAUDE_SPAN)).toEqual(Array(4).fill('RunActivity:claudeAgent.ask'));
    expect(parentsOf('query')).toEqual([TOOL_SPAN]);
    expect(
      inspect(
        spans().map(({ attributes, events }) => [attributes, events]),
        { depth: 8 },
      ),
    ).not.toContain('private');
  });

  test("each turn of a conversation is in its sender's trace, even one that waited in the queue", async () => {
    const held = latch();
    const { chat } = await traced({
      script: [reply.call('work', {}), 'One.', 'Two.', reply.call('work', {}), 'Three.'],
      tools: [tool('work', () => held.opened)],
    });
    const first = await request(() => chat.send('One'));
    const second = await request(() => chat.send('Two'));
    held.open('ok');
    const third = await request(() => answer(chat, 'Three'));

    expect(tracesOf(CLAUDE_SPAN)).toEqual([first, first, second, third, third]);
    expect(tracesOf(TOOL_SPAN)).toEqual([first, third]);
    expect(logged(chat.id, 'Claude replied').map(({ meta }) => meta.trace_id)).toEqual(tracesOf(CLAUDE_SPAN));
  });

  test("a turn's last log entry is in its trace too", async () => {
    const { chat } = await traced({ script: ['One.', 'Two.'] });
    const traces = [await request(() => answer(chat, 'One')), await request(() => answer(chat, 'Two'))];

    await eventually(() => logged(chat.id, 'Turn ended').length === 2);
    expect(logged(chat.id, 'Turn ended').map(({ meta }) => meta.trace_id)).toEqual(traces);
  });

  test('a turn stays in its trace across a rollover', async () => {
    const { chat, client } = await traced({
      script: ['One.', ...Array(3).fill(reply.call('work', {})), 'Two.'],
      rollover: { events: 20 },
    });
    const first = await request(() => answer(chat, 'One'));
    const second = await request(() => answer(chat, 'Two'));

    expect((await historiesOf(client, chat.id)).length).toBeGreaterThan(2);
    expect(tracesOf(CLAUDE_SPAN)).toEqual([first, second, second, second, second]);
  });

  test('a turn stays in its trace when the workflow is replayed, and its history replays without tracing', async () => {
    const { chat, client } = await traced({
      script: ['One.', reply.call('work', {}), 'Two.'],
      worker: { maxCachedWorkflows: 0 },
    });
    const first = await request(() => answer(chat, 'One'));
    const second = await request(() => answer(chat, 'Two'));

    expect(tracesOf(CLAUDE_SPAN)).toEqual([first, second, second]);
    const [history] = await historiesOf(client, chat.id);
    await Worker.runReplayHistory(await workflowCode({}), history, chat.id);
  });

  test('readers and heartbeats add no spans', async () => {
    const { chat } = await traced({ script: [reply.text('word '.repeat(20), { chunkDelayMs: 50 })] });
    await request(async () => {
      const turn = await chat.send('Go');
      await Promise.all([collect(turn.events()), collect(turn.events()), turn.result()]);
      await Promise.all([chat.state(), chat.transcript()]);
    });

    expect(
      spans()
        .map(({ name }) => name)
        .sort(),
    ).toEqual([
      'HandleSignal:send',
      'RunActivity:claudeAgent.ask',
      'RunActivity:claudeAgent.pin',
      'SignalWithStartWorkflow:claudeAgent',
      'StartActivity:claudeAgent.ask',
      'StartActivity:claudeAgent.pin',
      CLAUDE_SPAN,
      'request',
    ]);
  });

  test('the example prints a trace for each turn', async () => {
    const { claude } = await stage({ script: ['Hello.', reply.call('clock', {}), 'Noon.'] });
    const { stdout } = await runExample('telemetry', claude);
    const turns = stdout.split(/^(?=\S)/m).filter((tree) => tree.includes(CLAUDE_SPAN));

    expect(turns.map((tree) => tree.split(CLAUDE_SPAN).length - 1)).toEqual([1, 2]);
    expect(turns[1]).toContain(TOOL_SPAN);
  });
});
