// The record that the checks trust: one file outside Temporal, to which every process appends before it acts.
import { appendFileSync, readFileSync } from 'node:fs';

/** One try at one activity, as Temporal counts them. */
export interface Attempt {
  runId: string;
  activityId: string;
  number: number;
}

/** A request that reached Claude, or a tool that began its work. */
export interface Effect {
  type: 'effect';
  by: 'Claude' | 'lookUp' | 'charge' | 'refund';
  place: string;
  attempt: Attempt;
  /** What its output carries. */
  stamp: string;
  /** Whose data it was given. */
  customers: string[];
  /** The stamps in what it was given. */
  saw: string[];
}

export type Entry =
  | Effect
  | { type: 'decision'; place: string; verdict: 'approved' | 'denied' }
  | { type: 'fault'; kind: string; target?: string };

export class Ledger {
  constructor(readonly file: string) {}

  write(entry: Entry): void {
    appendFileSync(this.file, `${JSON.stringify({ ...entry, at: Date.now(), pid: process.pid })}\n`);
  }

  read(): (Entry & { at: number })[] {
    const lines = readFileSync(this.file, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as Entry & { at: number });
  }
}
