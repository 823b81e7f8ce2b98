import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Profiles } from '../rig/profiler';

const ROOT = join(__dirname, '..', '..');
const FOLDER = join(ROOT, 'bench', 'profiles');
const TOP_FUNCTIONS = 20;
const TOP_PACKAGES = 8;

/** Saves each thread's profile for Chrome's DevTools, and lists where its own time went. */
export function printProfiles(name: string, profiles: Profiles): void {
  mkdirSync(FOLDER, { recursive: true });
  for (const [thread, profile] of Object.entries(profiles)) {
    const file = join(FOLDER, `${`${name} ${thread}`.replaceAll(/\W+/g, '-')}.cpuprofile`);
    writeFileSync(file, JSON.stringify(profile));

    const frames = new Map(profile.nodes.map(({ id, callFrame }) => [id, callFrame]));
    const functions = new Map<string, number>();
    const packages = new Map<string, number>();
    let busy = 0;
    for (const [index, id] of (profile.samples ?? []).entries()) {
      const { functionName, url, lineNumber } = frames.get(id)!;
      if (functionName === '(idle)') continue;
      const ms = (profile.timeDeltas?.[index + 1] ?? 0) / 1000;
      const path = url.split('node_modules/').at(-1)!.replace('file://', '').replace(`${ROOT}/`, '');
      const place = `${functionName || '(anonymous)'} ${path && `${path}:${lineNumber + 1}`}`;
      const owner = /^(node:|@[^/]+\/[^/]+|[^/]+)/.exec(path)?.[0] ?? '(native)';
      functions.set(place, (functions.get(place) ?? 0) + ms);
      packages.set(owner, (packages.get(owner) ?? 0) + ms);
      busy += ms;
    }
    console.error(`\n    Thread ${thread}, busy for ${busy.toFixed(0)} ms: ${relative('.', file)}`);
    printTop(packages, TOP_PACKAGES, busy);
    printTop(functions, TOP_FUNCTIONS, busy);
  }
}

function printTop(times: Map<string, number>, count: number, busy: number): void {
  for (const [name, ms] of [...times].sort(([, a], [, b]) => b - a).slice(0, count)) {
    console.error(`${ms.toFixed(0).padStart(10)} ms ${((100 * ms) / busy).toFixed(1).padStart(5)}%  ${name}`);
  }
  console.error();
}
