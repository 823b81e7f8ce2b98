// What tests with no server share. It loads nothing of Temporal's, which would cost each file seconds.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

const cleanUps = [];
/** Runs after the test, last added first. */
export const afterTest = (cleanUp) => void cleanUps.push(cleanUp);
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** An empty folder that is deleted after the test. */
export function newFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'durable-claude-test-')));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Polls until `read` gives something truthy, and returns that. */
export async function eventually(read, timeoutMs = 45_000) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 20; ; await sleep((pause = Math.min(pause * 1.3, 200)))) {
    const value = await read();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Never came true: ${read}`);
  }
}

/** A promise that the test settles, to hold a tool or a reply at a known point. */
export function latch() {
  let open;
  const opened = new Promise<any>((resolve) => (open = resolve));
  return { opened, open };
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

/** What a reader shows after following the events: each step's text, less what it was told to discard. */
export function shown(events, channel = 'text') {
  const steps = [];
  for (const event of events) {
    if (event.type === channel) steps[event.step] = (steps[event.step] ?? '') + event.text;
    if (event.type === 'retry') steps[event.step] = '';
  }
  return steps.filter(Boolean);
}
