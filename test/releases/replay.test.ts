import { Worker } from '@temporalio/worker';
import { quietRuntime } from '../../dist/worker/quiet-runtime';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { files, readHistory } from './histories';

const AT_A_TIME = 20;

/** The error of each history that does not replay. No agent is loaded: only recorded results steer a workflow. */
async function replay(histories) {
  quietRuntime('ERROR');
  const runs = histories.map((history) => ({
    workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId,
    history,
  }));
  const errors = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(await workflowCode({}), runs)) {
    if (error) errors.push(`${workflowId}: ${error.message}`);
  }
  return errors;
}

const batches = Array.from({ length: Math.ceil(files.length / AT_A_TIME) }, (_, index) =>
  files.slice(index * AT_A_TIME, (index + 1) * AT_A_TIME),
);

test.each(batches.map((batch) => [batch[0], batch.at(-1), batch]))(
  'every recorded history replays: %s to %s',
  async (_first, _last, batch) => {
    expect(await replay(batch.map(readHistory))).toEqual([]);
  },
);

test('a history that the code would not make fails to', async () => {
  const history = readHistory(files.find((file) => file.includes('parallel-calls')));
  const scheduled = history.events.findLast((event) => event.activityTaskScheduledEventAttributes);
  scheduled.activityTaskScheduledEventAttributes.activityType.name = 'other';
  expect(await replay([history])).toEqual([expect.stringMatching(/nondeterminism/i)]);
});
