// The work that every contender is given.
import { createHash } from 'node:crypto';

export interface Task {
  id: string;
  /** Replies that call the tool. One more reply ends the turn. */
  steps: number;
  /** The size of each tool result. */
  bytes: number;
  /** The mock rejects a request with more tokens than this. */
  contextWindow?: number;
  /** The mock holds back its reply to the request that has this many results, until it is released. */
  holdAt?: number;
  /** Each reply begins with text, which the mock writes in this many pieces, this far apart. */
  pace?: { pieces: number; everyMs: number };
}

export interface LookUp {
  step: number;
  bytes: number;
}

export const ANSWER = 'Done.';

/** Noise, so that a store which compresses gains no more than it would on real text. */
const FILLER = createHash('shake256', { outputLength: 30_000 }).update('filler').digest('base64');

export function promptOf({ id }: Task, bytes = 0): string {
  return `[task ${id}] `.padEnd(bytes, FILLER);
}

/** The text with which each reply of a paced task begins. */
export function piecesOf({ pace }: Task): string[] {
  return Array.from({ length: pace?.pieces ?? 0 }, (_, index) => `${String(index).padStart(3, '0')} `);
}

export function checkAnswer(task: Task, answer: string): void {
  if (answer !== piecesOf(task).join('') + ANSWER) throw new Error(`The answer was ${JSON.stringify(answer)}.`);
}

export function lookUp({ step, bytes }: LookUp): string {
  return `[result ${step}] `.padEnd(bytes, FILLER.slice(step % 10_000));
}
