// Many open conversations on one worker.
import { agentsOf, OURS } from '../contenders';
import type { Worker } from '../contenders/contender';
import { figure, MB, spread, table, type Report } from '../report/figures';
import type { Rig } from '../rig/rig';
import { promptOf } from '../task';
import type { Plan } from './section';

const OPENING_BYTES = 20_000;
const WOKEN = 5;

export async function idle(rig: Rig, { quick }: Plan): Promise<Report> {
  const [count, atOnce] = quick ? [20, 2] : [2000, 50];
  const tenth = count / 10;
  const worker = await rig.startWorker(OURS);

  async function open(from: number, to: number): Promise<void> {
    let next = from;
    const opener = async (): Promise<void> => {
      while (next < to) await converse(rig, worker, next++, OPENING_BYTES);
    };
    await Promise.all(Array.from({ length: atOnce }, opener));
  }
  const first = await rig.measure(`${tenth} conversations`, worker, () => open(0, tenth));
  const rest = await rig.measure(`${count - tenth} more`, worker, () => open(tenth, count));
  // The oldest, which the worker is the least likely to have cached.
  const woken = await rig.measure(`waking ${WOKEN}`, worker, async () => {
    const times: number[] = [];
    for (let index = 0; index < WOKEN; index++) times.push(await converse(rig, worker, index, 0));
    return times;
  });

  const all = first.seconds + rest.seconds;
  const memoryMb = Math.max(first.peakBytes, rest.peakBytes, woken.peakBytes) / MB;
  const name = `${figure(count)} idle conversations`;
  return {
    text: table([
      {
        [`Seconds to open ${figure(tenth)}`]: figure(first.seconds),
        [`To open ${figure(count)}`]: figure(all),
        'For an idle one to answer': spread(woken.value),
        'Worker memory, MB': figure(memoryMb),
      },
    ]),
    targets: [
      { measure: `Worker memory, ${name}`, value: memoryMb, bound: 'under', limit: 1000, unit: 'MB' },
      {
        measure: `Slowest answer of ${WOKEN}, ${name}`,
        value: Math.max(...woken.value),
        bound: 'at most',
        limit: 2,
        unit: 's',
      },
      {
        measure: `${figure(count)} conversations against ${figure(tenth)}`,
        value: all / first.seconds,
        bound: 'at most',
        limit: 12,
        unit: 'times the time',
      },
    ],
  };
}

/** One message and its answer, in seconds. */
async function converse(rig: Rig, worker: Worker, index: number, bytes: number): Promise<number> {
  const task = await rig.task({ steps: 0, bytes: 0 });
  const started = performance.now();
  await rig.finish(worker, task, async () => {
    const turn = await agentsOf(worker)
      .conversation('bench', { id: `idle-${index}` })
      .send(promptOf(task, bytes));
    return (await turn.result()).text;
  });
  return (performance.now() - started) / 1000;
}
