// A conversation as a test file that needs nothing beside it but the agents file.
import type { Recording } from '../client';

export function asTest(recording: Recording, agentsFile = './agents.ts'): string {
  // In JavaScript, unlike in JSON, a plain key of this name would set the object's prototype.
  const literal = JSON.stringify(recording, null, 2).replace(/^( *)"__proto__":/gm, '$1["__proto__"]:');
  return `// The fake Claude says what Claude said, while your tools really run. It needs no key.
// Run it with \`npx jiti FILE\`. It holds the context and every result, so read it before you commit it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Agent } from 'durable-claude';
import type { Recording } from 'durable-claude/client';
import { startHarness } from 'durable-claude/testing';
import * as exported from ${JSON.stringify(agentsFile)};

const recording = ${literal} as Recording;

const agents = [...new Set(Object.values<unknown>(exported).flat())].filter(
  (value): value is Agent => (value as Agent | undefined)?.kind === 'agent',
);

void test(${JSON.stringify(`the tools answer as they did in ${recording.id}`)}, async () => {
  const harness = await startHarness({ agents });
  try {
    assert.deepEqual((await harness.playBack(recording)).changed, []);
  } finally {
    await harness.close();
  }
});
`;
}
