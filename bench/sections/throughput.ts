// Many agents at once, on one worker.
import { figure, MB, median, spread, table, type Report } from '../report/figures';
import type { Rig } from '../rig/rig';
import { bar, interleave, pairedRatio, roundsFor, startWorkers, type Plan } from './section';

/** A sample is the mean of 500 steps, so it varies less than one of `steps` does, and takes much longer. */
const ROUNDS = 6;

export async function throughput(rig: Rig, plan: Plan): Promise<Report> {
  const { contenders, quick } = plan;
  const rounds = roundsFor(plan, ['ours', 'textbook'], ROUNDS);
  const [agents, steps] = quick ? [5, 2] : [100, 5];
  const name = `${agents} agents of ${steps} steps`;
  const results = await interleave(await startWorkers(rig, contenders), rounds, async (worker) => {
    const tasks = await Promise.all(Array.from({ length: agents }, () => rig.task({ steps, bytes: 2000 })));
    return rig.measure(name, worker, () => Promise.all(tasks.map((task) => rig.finish(worker, task))));
  });

  const rows = results.map(({ entrant: { contender }, samples }) => {
    const rates = samples.map(({ seconds }) => (agents * steps) / seconds);
    const memoryMb = median(samples.map(({ peakBytes }) => peakBytes)) / MB;
    const cpuMs = (part: 'server' | 'worker' | 'mock'): number =>
      (1000 * median(samples.map(({ cpu }) => cpu[part]))) / (agents * steps);
    return { contender, rates, rate: median(rates), memoryMb, cpuMs };
  });
  const ratesOf = (wanted: string): number[] | undefined =>
    rows.find(({ contender }) => contender.name === wanted)?.rates;
  const cells = rows.map(({ contender, rates, memoryMb, cpuMs }) => ({
    [name]: contender.label,
    Rounds: figure(rates.length),
    'Steps a second': spread(rates),
    'Times the textbook loop': pairedRatio(rates, ratesOf('textbook')).range,
    'CPU ms a step: server': figure(cpuMs('server')),
    Worker: figure(cpuMs('worker')),
    Mock: figure(cpuMs('mock')),
    'Worker memory, MB': figure(memoryMb),
  }));
  const { value } = pairedRatio(ratesOf('ours'), ratesOf('textbook'));
  return {
    text: table(cells),
    targets: [
      { measure: `Throughput, ${name}`, value, bound: 'at least', limit: 1, unit: "times the textbook loop's" },
    ],
    panels: [
      { title: `Steps a second, ${name} (more is better)`, bars: rows.map((row) => bar(row.contender, row.rate)) },
      {
        title: `Worker memory in MB, ${name} (less is better)`,
        bars: rows.map((row) => bar(row.contender, row.memoryMb)),
      },
    ],
  };
}
