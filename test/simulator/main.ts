// `npm run simulate`: long runs, one seed again, or a search for each planted bug.
import { parseArgs } from 'node:util';
import { BUGS } from './bugs';
import { loadEngine, loadEngineWith } from './build';
import { simulate } from './schedule';

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '1' },
    count: { type: 'string', default: '100000' },
    planted: { type: 'boolean' },
  },
});
const [from, count] = [Number(values.from), Number(values.count)];
if (!Number.isInteger(from) || !Number.isInteger(count) || count < 1)
  throw new Error('--from and --count take whole numbers.');

const PROGRESS_EVERY = 10_000;

function run(): void {
  const engine = loadEngine();
  let steps = 0;
  for (let done = 1; done <= count; done++) {
    steps += simulate(engine, from + done - 1).trace.length;
    if (done % PROGRESS_EVERY !== 0 && done < count) continue;
    const { user, system } = process.cpuUsage();
    console.log(`${done} schedules passed: ${steps} events and effects, ${Math.round((user + system) / 1e6)} s of CPU`);
  }
}

function search(engine): string | undefined {
  try {
    for (let seed = from; seed < from + count; seed++) simulate(engine, seed);
    return undefined;
  } catch (error) {
    return (error as Error).message.split('\n')[0].slice(0, 90);
  }
}

function findPlantedBugs(): void {
  for (const bug of BUGS) {
    const found = search(loadEngineWith(bug));
    console.log(`${bug[0].padEnd(44)}${found ?? 'NOT FOUND'}`);
    if (!found) process.exitCode = 1;
  }
}

if (values.planted) findPlantedBugs();
else run();
