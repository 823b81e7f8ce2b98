// Runs an example as its README says to, in a process of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test as base, expect } from '@playwright/test';

export const address = process.env.TEST_TEMPORAL_ADDRESS;

export const test = base.extend<{ afterTest; launch }>({
  // Playwright reads a fixture's needs from its first parameter.
  // oxlint-disable-next-line no-empty-pattern
  afterTest: async ({}, use) => {
    const cleanUps = [];
    await use((cleanUp) => cleanUps.push(cleanUp));
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  },
  launch: ({ afterTest }, use) =>
    use(async (args, env, lastLine) => {
      const child = spawn(process.execPath, ['node_modules/jiti/lib/jiti-cli.mjs', ...args], { env });
      const exited = once(child, 'exit');
      afterTest(() => (child.kill('SIGTERM'), exited));
      let output = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
      await expect.poll(() => output, { timeout: 90_000 }).toMatch(lastLine);
      return { output, stop: () => (child.kill('SIGTERM'), exited) };
    }),
});
