import type { Contender, Worker } from '../contenders/contender';
import { figure, median, type Panel, type Report } from '../report/figures';
import type { Rig } from '../rig/rig';

export interface Plan {
  contenders: Contender[];
  /** The rows to measure, in the sections whose rows have names. */
  rows: string[];
  repeats: number;
  /** Whether the two contenders that a target compares get more rounds than `repeats`. */
  isThorough: boolean;
  /** Sizes that only show that everything works. */
  quick: boolean;
}

export type Section = (rig: Rig, plan: Plan) => Promise<Report>;

export async function startWorkers(rig: Rig, contenders: Contender[]): Promise<Worker[]> {
  const workers: Worker[] = [];
  for (const contender of contenders) workers.push(await rig.startWorker(contender));
  return workers;
}

/** The two contenders that a target compares get `many` rounds. The others would make the section too long. */
export function roundsFor({ repeats, isThorough }: Plan, pair: string[], many: number): (worker: Worker) => number {
  return ({ contender }) => (isThorough && pair.includes(contender.name) ? many : repeats);
}

/**
 * Each entrant's samples. They take turns, and each round starts further along, so that drift favours nobody. One that
 * has fewer rounds takes part in the first ones.
 */
export async function interleave<Entrant, Sample>(
  entrants: Entrant[],
  rounds: number | ((entrant: Entrant) => number),
  take: (entrant: Entrant) => Promise<Sample>,
): Promise<{ entrant: Entrant; samples: Sample[] }[]> {
  const results = entrants.map((entrant) => ({ entrant, samples: [] as Sample[] }));
  for (let round = 0; ; round++) {
    const left = results.filter(({ entrant }) => round < (typeof rounds === 'number' ? rounds : rounds(entrant)));
    if (left.length === 0) return results;
    const first = round % left.length;
    for (const { entrant, samples } of [...left.slice(first), ...left.slice(0, first)]) {
      samples.push(await take(entrant));
    }
  }
}

/**
 * One entrant's samples against another's. The machine's speed drifts, so each round gives a ratio of its own. The
 * median of those lies in the range with 95% confidence, given six rounds or more.
 */
export function pairedRatio(samples: number[] = [], others: number[] = []): { value: number; range: string } {
  const ratios = samples.slice(0, others.length).map((sample, round) => sample / others[round]!);
  ratios.sort((a, b) => a - b);
  const beyond = Math.max(Math.floor((ratios.length - 1.96 * Math.sqrt(ratios.length)) / 2), 0);
  const value = ratios.length > 0 ? median(ratios) : NaN;
  const [low = NaN, high = NaN] = [ratios[beyond], ratios.at(-1 - beyond)];
  return { value, range: low === high ? figure(value) : `${figure(value)} (${figure(low)} to ${figure(high)})` };
}

export function bar({ label, isOurs }: Contender, value: number, note?: string): Panel['bars'][number] {
  return { label, isOurs, value, note };
}
