// Records a history of each path that has none under the given label: `npm run record -- 0.2.0`.
// A released history is never recorded again. If it fails to replay, gate the change with `patched`.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { startHarness } from 'durable-claude/testing';
import { agentOf, PATHS } from './paths';

async function record(folder, name, path: any) {
  const { worker, context, ownership, script, drive } = path;
  const harness = await startHarness({
    agents: [agentOf(path)],
    script,
    taskQueue: 'recorded',
    identity: 'worker',
    ...worker,
  });
  const chat = harness.agents.conversation('recorded', { id: name, context, ...ownership });
  await drive(chat, harness.agents);
  await chat.close();
  // The list of runs lags behind them.
  await sleep(3000);
  const runs = [];
  for await (const run of harness.client.workflow.list()) runs.push(run);
  mkdirSync(folder, { recursive: true });
  for (const [index, { workflowId, runId }] of runs.sort((a, b) => a.startTime - b.startTime).entries()) {
    const json = historyToJSON(await harness.client.workflow.getHandle(workflowId, runId).fetchHistory());
    // Identities hold the name of the machine.
    const nameless = JSON.stringify(JSON.parse(json), (key, value) => (key === 'identity' ? undefined : value));
    writeFileSync(join(folder, `${index + 1}.json.gz`), gzipSync(nameless));
  }
  await harness.close();
  console.log(`${name}: ${runs.length} runs`);
}

async function main(label) {
  if (!label) throw new Error('Give a label for the new histories, such as the next version.');
  for (const [name, path] of Object.entries(PATHS)) {
    const folder = join(__dirname, label, name);
    if (!existsSync(folder)) await record(folder, name, path);
  }
}

void main(process.argv[2]);
