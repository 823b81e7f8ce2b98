// One agent at a time: the time of a step, the bytes stored, and how far the agent gets.
import type { Worker } from '../contenders/contender';
import { figure, MB, median, spread, table, type Panel, type Report, type Target } from '../report/figures';
import type { Rig } from '../rig/rig';
import { bar, interleave, pairedRatio, roundsFor, startWorkers, type Plan } from './section';

const ROUNDS = 12;

export async function steps(rig: Rig, plan: Plan): Promise<Report> {
  const { contenders, quick } = plan;
  const rounds = roundsFor(plan, ['ours', 'floor'], ROUNDS);
  const workers = await startWorkers(rig, contenders);
  const small = await compare(rig, workers, rounds, { steps: quick ? 5 : 50, bytes: 2000 }, 1.2);
  const large = await compare(rig, workers, rounds, { steps: quick ? 5 : 100, bytes: 20_000 }, 1.4);
  return {
    text: `${small.text}\n\n${large.text}`,
    targets: [small.target, large.target],
    panels: [small.time, large.time, large.stored],
  };
}

type Comparison = Record<'time' | 'stored', Panel> & { text: string; target: Target };

async function compare(
  rig: Rig,
  workers: Worker[],
  rounds: (worker: Worker) => number,
  shape: { steps: number; bytes: number },
  limit: number,
): Promise<Comparison> {
  const name = `${shape.steps} steps of ${shape.bytes / 1000} KB`;
  const results = await interleave(workers, rounds, async (worker) => {
    const task = await rig.task(shape);
    const { value: survived, seconds, peakBytes } = await rig.measure(name, worker, () => rig.survive(worker, task));
    return { survived, peakBytes, ms: (1000 * seconds) / survived, ...(await worker.contender.stored(worker, task)) };
  });

  const rows = results.map(({ entrant: { contender }, samples }) => {
    const of = (key: keyof (typeof samples)[number]): number[] => samples.map((sample) => sample[key] ?? NaN);
    const survived = Math.min(...of('survived'));
    const note = survived < shape.steps ? `terminated after ${survived}` : undefined;
    return { contender, of, note, survived, ms: median(of('ms')), storedMb: median(of('bytes')) / MB };
  });
  const timesOf = (wanted: string): number[] | undefined =>
    rows.find(({ contender }) => contender.name === wanted)?.of('ms');
  const cells = rows.map(({ contender, of, note, survived, storedMb }) => ({
    [name]: contender.label,
    Rounds: figure(of('ms').length),
    'ms a step': spread(of('ms')),
    'Times the floor': pairedRatio(of('ms'), timesOf('floor')).range,
    'Steps survived': note ?? 'all',
    'Stored, MB': figure(storedMb),
    'Events a step': figure(median(of('events')) / survived),
    'Worker memory, MB': figure(median(of('peakBytes')) / MB),
  }));
  return {
    text: table(cells),
    target: {
      measure: `Time per step, ${name}`,
      value: pairedRatio(timesOf('ours'), timesOf('floor')).value,
      bound: 'at most',
      limit,
      unit: 'times the floor',
    },
    time: {
      title: `Milliseconds a step, ${name} (less is better)`,
      bars: rows.map(({ contender, ms, note }) => bar(contender, ms, note)),
    },
    stored: {
      title: `MB stored, ${name} (less is better)`,
      bars: rows.map(({ contender, storedMb, note }) => bar(contender, storedMb, note)),
    },
  };
}
