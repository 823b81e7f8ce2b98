import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { AgentClient } from 'durable-claude/client';
import { startHarness } from 'durable-claude/testing';
import { createCodeAssistant } from './agent';
import { fakeScript, TASK } from './fake-script';

async function main(): Promise<void> {
  console.log('Claude is not called: a script plays its part, in a sample folder. Temporal and the tools are real.');
  const folder = await mkdtemp(join(tmpdir(), 'code-assistant-'));
  try {
    await writeFile(join(folder, 'inbox.js'), 'export const recieve = (queue) => queue.shift();\n');
    const harness = await startHarness({ agents: [createCodeAssistant(folder)], script: fakeScript });
    await work(harness.agents).finally(() => harness.close());
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function work(agents: AgentClient): Promise<void> {
  console.log(`> ${TASK}`);
  const turn = await agents.start('code-assistant', { message: TASK });
  const conversation = agents.get(turn.conversationId);
  for await (const event of turn.events()) {
    if (event.type === 'call') console.log(`${event.tool} ${JSON.stringify(event.input)}`);
    if (event.type !== 'approval') continue;
    if (await confirm(`Allow ${event.tool}? y or n`)) await conversation.approve(event.id);
    else await conversation.deny(event.id);
  }
  console.log((await turn.result()).text);
}

/** The end of the input counts as no. */
async function confirm(question: string): Promise<boolean> {
  console.log(question);
  const lines = createInterface({ input: process.stdin });
  try {
    for await (const line of lines) return /^y(es)?$/i.test(line.trim());
    return false;
  } finally {
    lines.close();
  }
}

main().catch((error: Error) => {
  console.error(`The code assistant failed: ${error.message}`);
  process.exit(1);
});
