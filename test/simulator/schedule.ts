// One seeded schedule: random moves, and then a winding up in which everything must come to an end.
import { advance, mayAdvance } from './jobs';
import { answer, giveUp, MOVES, send } from './people';
import { Random } from './random';
import { Reader } from './readers';
import { Workflow } from './workflow';
import { check, isSame, World } from './world';

const MOST_MOVES_TO_END = 1000;
/** One schedule in this many is played again, with the state saved and loaded at many points. */
const RELOADED_EVERY = 16;
const IMPORTED = [
  { role: 'user', content: 'Earlier' },
  { role: 'assistant', content: [{ type: 'tool_use', id: 'earlier', name: 'plain', input: {} }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'earlier', content: 'It worked' }] },
  { role: 'assistant', content: 'Indeed' },
];

/** Throws an error with the seed and the end of the trace, if the engine breaks a rule. */
export function simulate(engine, seed: number): World {
  const world = new World(engine, seed, () => false);
  blame(world, seed, () => play(world));
  if (seed % RELOADED_EVERY !== 0) return world;

  const dice = new Random(~seed);
  const twin = new World(engine, seed, () => dice.chance(0.3));
  blame(twin, seed, () => {
    play(twin);
    const [one, other] = [world, twin].map(({ trace, top }) => [...trace, ...top.read({ name: 'log', after: 0 })]);
    const differs = one.findIndex((each, index) => !isSame(each, other[index]));
    check(differs < 0, 'Saving and loading changed something', [one[differs], other[differs]]);
  });
  return world;
}

function blame(world: World, seed: number, run: () => void): void {
  try {
    run();
  } catch (cause) {
    const again = `npm run simulate -- --from ${seed} --count 1`;
    throw new Error(`Seed ${seed}: ${(cause as Error).message}\n${world.describe()}\nTo repeat it: ${again}`, {
      cause,
    });
  }
}

function play(world: World): void {
  const { random } = world;
  const top = start(world);
  const reader = new Reader(world);
  const moves = random.some(Object.values(MOVES), 0.3);
  const [peopleShare, taskShare] = [random.pick([0.1, 0.2, 0.4]), random.pick([1, 0.7, 0.4])];
  for (let left = random.chance(0.03) ? 150 : random.pick([10, 20, 40]); left > 0 && !top.completion; left--) {
    if (random.chance(peopleShare)) random.pick(moves)(world);
    else if (top.state.waits.length > 0 && random.chance(0.3)) answer(world);
    else if (!advanceAJob(world) && !runTasks(world)) {
      if (!top.state.turn && random.chance(0.8)) send(world);
      else if (!(random.chance(0.5) && passTime(world))) answer(world);
    }
    if (random.chance(taskShare)) runTasks(world);
    if (top.updates.size > 0 && random.chance(0.1)) giveUp(world);
    if (random.chance(0.06)) reader.look();
  }
  windUp(world);
  reader.checkAtEnd();
  for (const { archived } of world.workflows) archived.checkAtEnd();
}

function start(world: World): Workflow {
  const { random } = world;
  const messages = random.chance(0.1) ? IMPORTED : undefined;
  if (random.chance(0.04)) {
    const top = new Workflow(world, 'top', { agent: 'a', conversation: true, opening: { key: 'input' } });
    const text = JSON.stringify({ messages: IMPORTED });
    send(world);
    top.runTask();
    if (random.chance(0.8))
      top.signal('page', { key: 'input', size: text.length, bytes: text.length, offset: 0, text });
    return top;
  }
  if (random.chance(0.1)) return new Workflow(world, 'top', { agent: 'a', message: world.fresh('w'), messages });
  const top = new Workflow(world, 'top', { agent: 'a', conversation: true, messages });
  send(world);
  return top;
}

function windUp(world: World): void {
  Object.assign(world, { isWindingUp: true, trouble: 0 });
  for (let moves = 0; world.workflows.some(({ completion }) => !completion); moves++) {
    check(moves < MOST_MOVES_TO_END, 'It never ends');
    if (runTasks(world) || advanceAJob(world)) continue;
    const { top } = world;
    if (!top.completion && top.state.waits.length > 0 && world.random.chance(0.7)) answer(world);
    else if (!top.completion && top.state.lifeCycle.phase === 'open') top.signal('close');
    else passTime(world);
  }
}

function runTasks({ workflows }: World): boolean {
  let hasRun = false;
  for (const workflow of workflows) {
    if (!workflow.isDue) continue;
    workflow.runTask();
    hasRun = true;
  }
  return hasRun;
}

function advanceAJob({ workflows, random }: World): boolean {
  const ready = [];
  for (const workflow of workflows) for (const job of workflow.jobs) if (mayAdvance(job)) ready.push([workflow, job]);
  if (ready.length > 0) advance(...random.pick<[Workflow, unknown]>(ready));
  return ready.length > 0;
}

/** To the next alarm, if there is one. */
function passTime(world: World): boolean {
  const times = world.workflows.flatMap(({ completion, state }) => (completion || !state.alarm ? [] : state.alarm.at));
  if (times.length > 0) world.now = Math.max(Math.min(...times), world.now);
  return times.length > 0;
}
