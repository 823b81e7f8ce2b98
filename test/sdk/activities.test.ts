// One test for each Temporal workaround that needs a running activity. A failure here means that the SDK has changed:
// the header of the workaround's file says what to do.
import { AsyncResource } from 'node:async_hooks';
import { Context } from '@temporalio/activity';
import {
  ActivityCancelledError,
  ActivityNotFoundError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { activityClient } from '../../dist/activities/sdk/context-client';
import { heartbeatNow, reportCancellation } from '../../dist/activities/sdk/heartbeat-throttle';
import { abortWithAttempt, setAttemptSignal } from '../../dist/activities/sdk/ignored-abort-signal';
import { decodeHeartbeatDetails } from '../../dist/client/sdk/raw-heartbeat-details';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { afterTest, connect, eventually, latch, newId, serve, sleep, stage } from '../support';

/** Like encryption that is bound to the serialization context: a payload decodes only under the one that encoded it. */
const label = (context) => JSON.stringify(context, Object.keys(context ?? {}).sort());
const heartbeatContexts = [];
const codec = {
  encode: async (payloads, context) =>
    payloads.map((payload) => {
      if (!Buffer.from(payload.data ?? []).includes('beat:')) return payload;
      heartbeatContexts.push(context);
      return { ...payload, metadata: { ...payload.metadata, context: Buffer.from(label(context)) } };
    }),
  decode: async (payloads, context) => {
    for (const { metadata } of payloads)
      if (metadata.context) expect(label(context)).toBe(Buffer.from(metadata.context).toString());
    return payloads;
  },
};

/** Runs `check` inside a bare activity, which stands in for the first one that an agent's workflow schedules. */
async function inActivity(check) {
  const dataConverter = { payloadCodecs: [codec] };
  const { agents, client, taskQueue } = await stage({ dataConverter });
  const [started, finished] = [latch(), latch()];
  const activities = {
    'claudeAgent.pin': () => {
      started.open(AsyncResource.bind(check));
      return finished.opened;
    },
  };
  const options = { connection: await connect(), taskQueue, dataConverter, activities, debugMode: true };
  serve(await Worker.create({ ...options, ...(await workflowCode({})) }));
  const id = newId();
  const handle = client.workflow.getHandle(id);
  await agents.conversation('test', { id }).send('Go');
  afterTest(() =>
    handle
      .terminate()
      .catch(() => {})
      .finally(finished.open),
  );
  const pending = async () => (await handle.describe()).raw.pendingActivities[0];
  const details = async () => decodeHeartbeatDetails(client, id, await pending());
  await (
    await started.opened
  )({ id, handle, pending, details });
}

test('context-client: it has the worker’s codec, throws typed errors and keeps deadlines', () =>
  inActivity(async ({ id }) => {
    const client = activityClient();
    expect(client.options.loadedDataConverter.payloadCodecs).toEqual([codec]);
    await expect(client.workflow.getHandle(newId()).describe()).rejects.toThrow(WorkflowNotFoundError);
    const waiting = client.withDeadline(Date.now() + 50, () => client.workflow.getHandle(id).result());
    const outcome = await Promise.race([waiting.catch(() => 'gave up'), sleep(5000, 'still waiting', { ref: false })]);
    expect(outcome).toBe('gave up');
  }));

test('ignored-abort-signal: the SDK’s call outlives an abort, and ours does not', () =>
  inActivity(async ({ id, handle }) => {
    const client = activityClient();
    const attempt = new AbortController();
    setAttemptSignal(attempt.signal);
    const result = () => client.withAbortSignal(attempt.signal, () => client.workflow.getHandle(id).result());
    const [bare, ours] = [result(), abortWithAttempt(result)].map((call) => call.catch((error) => error));
    await handle.describe();
    attempt.abort('stopped');
    await handle.terminate();

    expect(await ours).toBe('stopped');
    expect(await bare).toBeInstanceOf(WorkflowFailedError);
  }));

test('heartbeat-throttle, raw-heartbeat-details: the worker holds a heartbeat back, and ours arrives and decodes', () =>
  inActivity(async ({ handle, pending, details }) => {
    Context.current().heartbeat('beat:first');
    expect(await eventually(details)).toBe('beat:first');
    Context.current().heartbeat('beat:held back');
    await sleep(200);
    expect(await details()).toBe('beat:first');

    await heartbeatNow('beat:direct');
    expect(await details()).toBe('beat:direct');
    expect(heartbeatContexts.at(-1)).toEqual(heartbeatContexts[0]);
    const { raw: _, ...decodedBySdk } = await handle.describe();
    expect(Object.keys(decodedBySdk)).not.toContain('pendingActivities');

    await handle.signal('stop');
    await eventually(() => heartbeatNow('beat:again').catch((error) => error instanceof ActivityCancelledError), 5000);
    await reportCancellation();
    expect(await pending()).toBeUndefined();
    await expect(heartbeatNow('beat:late')).rejects.toThrow(ActivityNotFoundError);
  }));
