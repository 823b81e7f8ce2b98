import type { Visit } from './customer';
import type { Recorded, Workflow } from './histories';
import type { Effect, Entry } from './ledger';
import type { Plan } from './plan';

/** Four accounts of the run, which the checks hold against each other: the plan, the ledger, Temporal's and the client's. */
export interface Evidence {
  plan: Plan;
  ledger: (Entry & { at: number })[];
  workflows: Workflow[];
  visits: Visit[];
  rejections: string[];
  accidents: string[];
}

export function effectsIn({ ledger }: Evidence): (Effect & { at: number })[] {
  return ledger.filter((entry) => entry.type === 'effect');
}

export function recordsIn({ workflows }: Evidence): Recorded[] {
  return workflows.flatMap(({ records }) => records);
}

export function byPlace<T extends { place: string }>(items: T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(item.place, [...(groups.get(item.place) ?? []), item]);
  return groups;
}

export function isOutcomeUnknown({ error }: Recorded): boolean {
  return error?.includes('Outcome unknown') === true;
}
