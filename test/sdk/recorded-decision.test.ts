import { Worker } from '@temporalio/worker';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { callsThenDone, historiesOf, setUp, tool } from '../support';

const markersIn = ({ events }) =>
  events
    .flatMap((event) => event.markerRecordedEventAttributes?.details['patch-data']?.payloads ?? [])
    .map(({ data }) => JSON.parse(Buffer.from(data).toString()).id);

test('a host’s patchActivationCallback cannot switch rollover off, and replay follows the markers alone', async () => {
  const patchActivationCallback = jest.fn(({ patchId }) => patchId === 'engine-1');
  const { run, client, id } = await setUp({
    tools: [tool('work', () => 'done')],
    script: callsThenDone('work', 2),
    worker: { rollover: { events: 20 }, patchActivationCallback },
  });
  await run();
  const [first] = await historiesOf(client, id);
  expect(markersIn(first)).toEqual(['engine-1', 'rollover-1', 'inline-1']);
  // It is asked only which engine a run begins on.
  expect(new Set(patchActivationCallback.mock.calls.map(([{ patchId }]) => patchId))).toEqual(new Set(['engine-1']));

  // With this limit in its definition, a workflow that decided again on replay would not roll over.
  const [pinned] = first.events.find((event) => event.activityTaskCompletedEventAttributes)
    .activityTaskCompletedEventAttributes.result.payloads;
  const recorded = Buffer.from(pinned.data).toString();
  expect(recorded).toContain('"events":20');
  pinned.data = Buffer.from(recorded.replace('"events":20', '"events":4000'));
  await Worker.runReplayHistory({ ...(await workflowCode({})), debugMode: true }, first, id);
});
