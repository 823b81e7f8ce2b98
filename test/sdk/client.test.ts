// One test for each workaround in client/sdk/, for a channel's entries, and for the CLI's reading of Temporal's errors.
// A failure here means that the SDK has changed: the header of the workaround's file says what to do.
import { execFile } from 'node:child_process';
import { getEventListeners } from 'node:events';
import { promisify } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { Client, Connection, isGrpcCancelledError } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { isMissingCodec } from '../../dist/cli/sdk/unknown-encoding';
import { reasonOf } from '../../dist/client/errors';
import { controllerForSerialRequests } from '../../dist/client/sdk/abort-listener-leak';
import { historyTail, nextEvents } from '../../dist/client/sdk/history-tail';
import { WITHOUT_SDK_RETRIES } from '../../dist/client/sdk/retry-after-close';
import { decodeEntry, encodeEntry } from '../../dist/protocol/sdk/entry-codec';
import { address, afterTest, eventually, newId, stage } from '../support';

test('abort-listener-leak: the SDK leaves a listener for each request, and our signal keeps the one that cancels', async () => {
  const { agents, client } = await stage();
  const id = newId();
  await agents.start('test', { id, message: 'Go' });
  const handle = client.workflow.getHandle(id);
  afterTest(() => handle.terminate());
  const listenersAfterThreeRequests = async ({ signal }) => {
    for (let request = 0; request < 3; request++) await client.withAbortSignal(signal, () => handle.describe());
    return getEventListeners(signal, 'abort');
  };
  expect(await listenersAfterThreeRequests(new AbortController())).toHaveLength(3);
  const ours = controllerForSerialRequests();
  const kept = await listenersAfterThreeRequests(ours);
  expect(kept).toHaveLength(1);

  const waiting = client.withAbortSignal(ours.signal, () => handle.result()).catch((error) => error);
  await eventually(() => getEventListeners(ours.signal, 'abort')[0] !== kept[0]);
  ours.abort();
  expect(isGrpcCancelledError(await waiting)).toBe(true);
});

test('retry-after-close: the SDK’s retry throws from a timer after close, and with our options nothing does', async () => {
  // In a process of its own, where an uncaught exception can be observed. Its server drops every connection.
  const program = `
    const { Connection } = require('@temporalio/client');
    const outcomeWith = (options) => new Promise((resolve) => {
      const server = require('node:net').createServer().listen(0, '127.0.0.1', () => {
        const connection = Connection.lazy({ address: '127.0.0.1:' + server.address().port, ...options });
        server.once('connection', (socket) => (socket.destroy(), server.close(), connection.close()));
        process.once('uncaughtException', (error) => resolve('uncaught: ' + error.message));
        connection.workflowService.getSystemInfo({}).catch(() => resolve('rejected'));
      });
    });
    outcomeWith(${JSON.stringify(WITHOUT_SDK_RETRIES)}).then(async (ours) => {
      console.log(JSON.stringify({ ours, sdk: await outcomeWith({}) }));
    });`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', program], { cwd: __dirname, env: {} });
  expect(JSON.parse(stdout)).toEqual({ ours: 'rejected', sdk: 'uncaught: Channel has been shut down' });
});

test('unknown-encoding: only its message marks the error for a payload that needs a codec', async () => {
  const payload = { metadata: { encoding: Buffer.from('binary/encrypted') }, data: Buffer.from('?') };
  const error = await (async () => defaultPayloadConverter.fromPayload(payload))().catch((thrown) => thrown);
  expect(error.name).toBe('ValueError');
  expect(isMissingCodec(error.message)).toBe(true);
});

test('history-pages: a default connection cannot fetch a history with more than 4 MB in a page', async () => {
  const { agents } = await stage();
  const id = newId();
  await agents.start('test', { id, message: 'x'.repeat(5_000_000) });
  const connection = await Connection.connect({ address, ...WITHOUT_SDK_RETRIES });
  afterTest(() => connection.close());
  const handle = new Client({ connection }).workflow.getHandle(id);
  afterTest(() => handle.terminate());
  expect(reasonOf(await handle.fetchHistory().catch((error) => error))).toMatch(/larger than max \(\d+ vs 4194304\)/);
});

test('history-tail: a wait for the closing event gives a token, from which only new events come', async () => {
  const { agents, client } = await stage();
  const id = newId();
  await agents.start('test', { id, message: 'Go' });
  const handle = client.workflow.getHandle(id);
  await handle.signal('before');

  const waiting = nextEvents(client, id, await historyTail(client, id));
  await handle.signal('after');
  const { events, token } = await waiting;
  expect(events.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName)).toEqual(['after']);

  await handle.terminate();
  const last = await nextEvents(client, id, token);
  expect(last.events.at(-1).workflowExecutionTerminatedEventAttributes).toBeTruthy();
  expect(last.token).toBeUndefined();
  expect(await historyTail(client, id)).toBeUndefined();
});

test('entry-codec: an entry goes through each codec in turn, under its serialization context', async () => {
  const wrapping = (name) => ({
    encode: async (payloads, context) =>
      payloads.map((payload) => ({
        metadata: { encoding: Buffer.from(`${name} ${context.activityId}`) },
        data: serialize(payload).reverse(),
      })),
    decode: async (payloads, context) =>
      payloads.map(({ metadata, data }) => {
        if (Buffer.from(metadata.encoding).toString() !== `${name} ${context.activityId}`) throw new Error('Wrong key');
        return deserialize(Buffer.from(data).reverse());
      }),
  });
  const dataConverter = { payloadCodecs: [wrapping('inner'), wrapping('outer')] };
  const converter = (await stage({ dataConverter })).client.options.loadedDataConverter;
  const context = { type: 'activity', namespace: 'default', workflowId: 'w', activityId: '1', isLocal: false } as const;

  const entry = await encodeEntry(converter, { text: 'A secret 😀' }, context);
  expect(entry).toContain(btoa('outer 1'));
  expect(await decodeEntry(converter, entry, context)).toEqual({ text: 'A secret 😀' });
  await expect(decodeEntry(converter, entry, { ...context, activityId: '2' })).rejects.toThrow('Wrong key');
});
