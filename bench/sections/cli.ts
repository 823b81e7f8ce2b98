// The built command, from its start to its exit.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findTemporalBinary } from '../../dev-server/temporal-binary';
import { median, spread, table, type Report } from '../report/figures';
import type { Rig } from '../rig/rig';
import { isolatedEnvironment, scratch } from '../rig/scratch';
import { interleave, type Plan } from './section';

const MAIN = join(__dirname, '..', '..', 'dist', 'cli', 'main.js');

/** With no prompt and no credentials, `run` plays its sample against a fake Claude of its own. */
const COMMANDS = [
  { args: ['--help'], name: '`--help`', prints: 'Usage:', limit: 0.3 },
  { args: ['run'], name: 'A warm offline `run`', prints: 'A folder to look at.', limit: 4 },
];

export async function cli(_: Rig, { repeats, quick }: Plan): Promise<Report> {
  const cwd = mkdtempSync(join(scratch(), 'cli-'));
  writeFileSync(join(cwd, 'README.md'), 'A folder to look at.\n');
  const env = { ...isolatedEnvironment(), TEMPORAL_CLI_PATH: await findTemporalBinary() };

  async function time({ args, prints }: (typeof COMMANDS)[number]): Promise<number> {
    const started = performance.now();
    const output = execFileSync(process.execPath, [MAIN, ...args], { cwd, env, stdio: 'pipe', timeout: 120_000 });
    const seconds = (performance.now() - started) / 1000;
    if (!output.includes(prints)) throw new Error(`${args.join(' ')} printed ${JSON.stringify(output.toString())}.`);
    return seconds;
  }
  // The first run makes the database.
  for (const command of COMMANDS) await time(command);
  const results = await interleave(COMMANDS, quick ? repeats : Math.max(repeats, 5), time);
  return {
    text: table(results.map(({ entrant, samples }) => ({ Command: entrant.name, Seconds: spread(samples) }))),
    targets: results.map(({ entrant: { name, limit }, samples }) => {
      return { measure: name, value: median(samples), bound: 'at most', limit, unit: 's' };
    }),
  };
}
