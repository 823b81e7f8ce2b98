import { Client } from '@temporalio/client';
import { AgentClient } from 'durable-claude/client';
import { afterTest, collect, newId, stage } from '../support';
import { grpcError, watchRequests } from './support';

/** Every method that makes a request. */
function callsOn(agents, id, options?) {
  const chat = agents.conversation('test', { id });
  const turn = chat.turn('message');
  return Object.entries<() => Promise<unknown>>({
    run: () => agents.run('test', { id, message: 'Hi', ...options }),
    start: () => agents.start('test', { id, message: 'Hi', ...options }),
    delete: () => chat.delete(options),
    list: () => agents.list(options),
    send: () => chat.send('Hi', options),
    approve: () => chat.approve('call', options),
    deny: () => chat.deny('call', options),
    ...Object.fromEntries(
      ['state', 'transcript', 'stop', 'resume', 'upgrade', 'close'].map((name) => [name, () => chat[name](options)]),
    ),
    result: () => turn.result(options),
    firstResult: () => chat.turn('(run)').result(options),
    events: () => collect(turn.events(options)),
    stopTurn: () => turn.stop(options),
  });
}

test('every method throws an AgentError with the original as its cause, or else the caller’s abort reason', async () => {
  const { client } = await stage();
  const agents = new AgentClient({ client: new Client({ connection: client.connection, namespace: 'absent' }) });
  for (const [method, call] of callsOn(agents, newId())) {
    const { name, code, message, cause }: any = await call().catch((error) => error);
    expect({ method, name, code, message, cause: cause?.name }).toEqual({
      method,
      name: 'AgentError',
      code: 'request_failed',
      message: expect.stringContaining('absent'),
      cause: expect.stringMatching(/^(NamespaceNotFound|Service)Error$/),
    });
  }
  const reason = new Error('The user left');
  for (const [, call] of callsOn(agents, newId(), { signal: AbortSignal.abort(reason) }))
    await expect(call()).rejects.toBe(reason);
});

test('a namespace that has answered before is asked again when the server says that it is missing', async () => {
  const { agents, client } = await stage();
  const chat = agents.conversation('test', { id: newId() });
  await chat.send('Hi');
  const missing = await client.workflowService.describeNamespace({ namespace: 'absent' }).catch((error) => error);
  const missOnce = (method) => watchRequests(client, method).mockRejectedValueOnce(missing);

  missOnce('listWorkflowExecutions');
  await agents.list({ limit: 1 });
  const signals = missOnce('signalWorkflowExecution');
  await chat.stop();
  expect(signals).toHaveBeenCalledTimes(2);
  // The raw service gives a missing namespace the same status as a workflow that is gone.
  const deletions = missOnce('deleteWorkflowExecution');
  await chat.delete();
  expect(deletions.mock.calls[1]).toEqual(deletions.mock.calls[0]);
});

test('the code fits the failure, and the message gives its reason', async () => {
  const { agents, client, taskQueue } = await stage();
  await expect(agents.get(newId()).turn('(run)').result()).rejects.toMatchObject({ code: 'not_found' });
  await expect(agents.start('test', { id: 'x'.repeat(5000), message: 'Hi' })).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringMatching(/5000 bytes long.*255/),
  });

  const encode = async (payloads) => payloads.map(({ data }) => ({ data, metadata: { encoding: Buffer.from('own') } }));
  const dataConverter = { payloadCodecs: [{ encode, decode: async (payloads) => payloads }] };
  const sealed = new AgentClient({ client: new Client({ connection: client.connection, dataConverter }), taskQueue });
  const { conversationId } = await sealed.start('test', { message: 'Hi' });
  afterTest(() => client.workflow.getHandle(conversationId).terminate());
  await expect(agents.get(conversationId).state()).rejects.toMatchObject({
    code: 'request_failed',
    message: expect.stringContaining('Unknown encoding'),
    cause: { name: 'ValueError' },
  });

  const outage = grpcError(14, 'No connection');
  watchRequests(client, 'describeWorkflowExecution').mockRejectedValue(outage);
  await expect(agents.get(conversationId).state({ timeout: 100 })).rejects.toMatchObject({
    code: 'timeout',
    message: expect.stringContaining('No connection'),
    cause: { cause: outage },
  });
});
