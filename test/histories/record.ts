// Records a history of each path that has none under the given label: `npm run record -- 0.2.0`.
// A released history is never recorded again. If it fails to replay, gate the change with `patched`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { startHarness } from 'durable-claude/testing';
import { agentOf, PATHS } from './paths';
import { saveHistories } from './save';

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
  console.log(`${name}: ${await saveHistories(harness.client, folder)} runs`);
  await harness.close();
}

async function main(label) {
  if (!label) throw new Error('Give a label for the new histories, such as the next version.');
  for (const [name, path] of Object.entries(PATHS)) {
    const folder = join(__dirname, label, name);
    if (!existsSync(folder)) await record(folder, name, path);
  }
}

void main(process.argv[2]);
