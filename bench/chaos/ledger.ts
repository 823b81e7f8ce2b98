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
  by: 'Claude' | 'lookUp' | 'charge' | 'refund' | 'sign' | 'post';
  place: string;
  attempt: Attempt;
  /** What its output carries. */
  stamp: string;
  /** Whose data it was given. */
  customers: string[];
  /** The stamps in what it was given. */
  saw: string[];
  /** Only for Claude. */
  request?: { apiKey?: string; agent: string; model: string; isPrepared: boolean; isNoted: boolean };
}

/** What `onTurnEnd` was told. */
export interface Metering {
  type: 'metering';
  conversationId: string;
  number: number;
  status: string;
  tokens: number;
}

export type Entry =
  | Effect
  | Metering
  | { type: 'decision'; place: string; verdict: 'approved' | 'denied' }
  /** The result that an outside service gave to a call that waited. */
  | { type: 'answer'; place: string; stamp: string }
  | { type: 'hook'; name: 'prepare' | 'onMessage' | 'onReply' | 'wrapCall'; place?: string; refuses?: boolean }
  | { type: 'fault'; kind: string; target?: string }
  | { type: 'tally'; name: Tally; count: number };

/** What only the driver can count. */
export type Tally = 'requests over the rate limit' | 'outside queries answered' | 'pages reloaded';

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
