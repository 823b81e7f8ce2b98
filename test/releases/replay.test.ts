import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Worker } from '@temporalio/worker';
import { quietRuntime } from '../../dist/worker/quiet-runtime';
import { workflowCode } from '../../dist/worker/workflow-bundle';

const FOLDER = join(__dirname, '../histories');
const files = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.json.gz'));
const read = (file) => JSON.parse(gunzipSync(readFileSync(join(FOLDER, file))).toString());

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

test('every recorded history replays', async () => {
  expect(files.length).toBeGreaterThan(10);
  expect(await replay(files.map(read))).toEqual([]);
});

test('a history that the code would not make fails to', async () => {
  const history = read(files.find((file) => file.includes('parallel-calls')));
  const scheduled = history.events.findLast((event) => event.activityTaskScheduledEventAttributes);
  scheduled.activityTaskScheduledEventAttributes.activityType.name = 'other';
  expect(await replay([history])).toEqual([expect.stringMatching(/nondeterminism/i)]);
});
