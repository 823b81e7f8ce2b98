// Runs a call's activity with no server, as one local attempt.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { asyncLocalStorage, CompleteAsyncError } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure, noopMetricMeter } from '@temporalio/common';
import { defineAgent, defineTool, ToolError } from 'durable-claude';
import { localChannel } from 'durable-claude/channels';
import { runTool } from '../../dist/activities/tools/run-tool';

/** What Claude is told, or the failure that asks Temporal for another attempt. */
async function attempt(run, maximumAttempts = 1) {
  const tool = defineTool({ name: 'pay', input_schema: { type: 'object' }, run, retry: { maximumAttempts } });
  const worker = { agents: new Map([['a', defineAgent({ name: 'a', tools: [tool] })]]), cache: { saveResult() {} } };
  const context = {
    info: { isLocal: false, attempt: 1, workflowExecution: { workflowId: 'w' } },
    cancellationSignal: new AbortController().signal,
    client: { withAbortSignal: (_, work) => work(), workflow: { getHandle: (workflowId) => ({ workflowId }) } },
    heartbeat() {},
    // Temporal's logger formats an entry like this, and later, where a throw would end the process.
    log: { warn: (_, meta) => logged.push(meta) },
    metricMeter: noopMetricMeter,
  };
  const logged = [];
  const request = { agent: 'a', tool: { name: 'pay' }, key: 'k', call: { id: 'c', input: {} } };
  const ending = await asyncLocalStorage
    .run(context as any, () =>
      runTool({ ...worker, heartbeatIntervalMs: 60_000, stopHints: localChannel() } as any, request as any),
    )
    .then(
      ({ value }: any) => value.content,
      (error) => error,
    );
  inspect(logged);
  return ending;
}

const throwing = (error, maximumAttempts?) =>
  attempt(() => {
    throw error;
  }, maximumAttempts);

test('CompleteAsyncError ends the call at once, with the way that is supported', async () => {
  expect(await throwing(new CompleteAsyncError(), 3)).toMatch(
    /^pay threw CompleteAsyncError.*not run again.*marked external/,
  );
});

test('a cancellation that the tool itself throws is an ordinary failure', async () => {
  expect(await throwing(new CancelledFailure('Gave up'))).toBe('pay failed: Gave up');
});

test('a retry delay that is not a finite number gives way to the usual backoff', async () => {
  for (const nextRetryDelay of [NaN, Infinity]) {
    const failure = await throwing(ApplicationFailure.create({ message: 'Busy', nextRetryDelay }), 3);
    expect(failure.nextRetryDelay).toBeLessThan(60_000);
  }
});

test('a failed fetch is reported with its cause', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as any;
  await once(server.close(), 'close');
  expect(await attempt(() => fetch(`http://127.0.0.1:${port}`))).toBe(
    `pay failed: fetch failed: connect ECONNREFUSED 127.0.0.1:${port}`,
  );
});

test('causes are told once each, with their codes, through aggregates and circles', async () => {
  const coded = (message, code) => Object.assign(new Error(message), { code });
  const refused = new AggregateError([new Error('IPv6 refused'), new Error('IPv4 refused')]);
  const circular = new Error('First', { cause: new Error('Second') });
  (circular.cause as Error).cause = circular;
  const endless = () => Object.defineProperty(new Error('Again'), 'cause', { get: endless });
  const cases = [
    [new Error('fetch failed', { cause: refused }), 'fetch failed: IPv6 refused; IPv4 refused'],
    [refused, 'IPv6 refused; IPv4 refused'],
    [new Error('Failed', { cause: coded('socket hang up', 'ECONNRESET') }), 'Failed: socket hang up (ECONNRESET)'],
    [new Error('Lookup: no row', { cause: new Error('no row') }), 'Lookup: no row'],
    [new Error('Failed', { cause: 'a string' }), 'Failed: a string'],
    [circular, 'First: Second'],
    [endless(), 'Again'],
  ];
  for (const [error, told] of cases) expect(await throwing(error)).toBe(`pay failed: ${told as string}`);
});

test('data in a cause, and the cause of a ToolError, stay away from Claude', async () => {
  expect(await throwing(new Error('Denied', { cause: { headers: { key: 'hush' } } }))).toBe('pay failed: Denied');
  expect(await throwing(new ToolError('No such order.', { cause: new Error('hush') }))).toBe('No such order.');
});

test('an error that throws when it is read still gives the call a result', async () => {
  const trap = () => {
    throw new Error('Trapped');
  };
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const unreadable = [
    ...['message', 'name', 'stack', 'cause', 'code'].map((field) =>
      Object.defineProperty(new Error('Boom'), field, { get: trap }),
    ),
    Object.defineProperty(new ToolError('Boom'), 'content', { get: trap }),
    { message: 'Boom', [inspect.custom]: trap },
    proxy,
  ];
  for (const error of unreadable) expect(await throwing(error)).toMatch(/^pay failed: (Boom|.* cannot be read)$/);
});
