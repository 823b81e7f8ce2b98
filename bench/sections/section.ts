import type { Contender, Worker } from '../contenders/contender';
import type { Panel, Report } from '../report/figures';
import type { Rig } from '../rig/rig';

export interface Plan {
  contenders: Contender[];
  /** The rows to measure, in the sections whose rows have names. */
  rows: string[];
  repeats: number;
  /** Sizes that only show that everything works. */
  quick: boolean;
}

export type Section = (rig: Rig, plan: Plan) => Promise<Report>;

export async function startWorkers(rig: Rig, contenders: Contender[]): Promise<Worker[]> {
  const workers: Worker[] = [];
  for (const contender of contenders) workers.push(await rig.startWorker(contender));
  return workers;
}

/** Each entrant's samples. They take turns, and each round starts further along, so that drift favours nobody. */
export async function interleave<Entrant, Sample>(
  entrants: Entrant[],
  repeats: number,
  take: (entrant: Entrant) => Promise<Sample>,
): Promise<{ entrant: Entrant; samples: Sample[] }[]> {
  const results = entrants.map((entrant) => ({ entrant, samples: [] as Sample[] }));
  for (let round = 0; round < repeats; round++) {
    const first = Math.floor((round * results.length) / repeats);
    for (const { entrant, samples } of [...results.slice(first), ...results.slice(0, first)]) {
      samples.push(await take(entrant));
    }
  }
  return results;
}

export function bar({ label, isOurs }: Contender, value: number, note?: string): Panel['bars'][number] {
  return { label, isOurs, value, note };
}
