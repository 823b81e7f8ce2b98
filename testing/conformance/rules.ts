// Runs the rules that an implementation of one of our interfaces must keep, with no test runner.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { inspect, isDeepStrictEqual } from 'node:util';
import { durationUpTo } from '../../options/values';

export const ruleTimeout = durationUpTo('1 day').default(30_000);

export interface Trial {
  /** A name that nothing else uses. */
  id: string;
  /** Aborts when the rule has ended, or has run out of time. */
  signal: AbortSignal;
}

export type Rules<Subject> = Record<string, (subject: Subject) => Promise<void>>;

/** Tries every rule, and then throws one error for all that were broken. */
export async function checkRules<Subject>(
  noun: string,
  rules: Rules<Subject>,
  timeoutMs: number,
  prepare: (trial: Trial) => { subject: Subject; cleanUp: () => Promise<void> },
): Promise<void> {
  const broken: Error[] = [];
  for (const [rule, tryRule] of Object.entries(rules)) {
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    const { subject, cleanUp } = prepare({ id: `check-${randomUUID()}`, signal: ended.signal });
    const failures: unknown[] = [];
    await within(timeoutMs, tryRule(subject)).catch((error: unknown) => failures.push(error));
    ended.abort();
    await within(timeoutMs, cleanUp()).catch((cause: unknown) =>
      failures.push(new Error(`Cleaning up after it failed: ${reasonOf(cause)}`, { cause })),
    );
    if (failures.length > 0) broken.push(new Error(`${rule}: ${reasonOf(failures[0])}`, { cause: failures[0] }));
  }
  if (broken.length === 0) return;
  const heading = `The ${noun} breaks ${broken.length} of ${Object.keys(rules).length} rules.`;
  throw new AggregateError(broken, [heading, ...broken.map(({ message }) => `- ${message}`)].join('\n'));
}

export function expectSame(what: string, found: unknown, wanted: unknown): void {
  if (!isDeepStrictEqual(found, wanted)) throw new Error(`${what} gave ${briefly(found)}, not ${briefly(wanted)}.`);
}

export function numbers(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index));
}

function briefly(value: unknown): string {
  return inspect(value, { maxArrayLength: 8, maxStringLength: 60, breakLength: Infinity, compact: true });
}

function reasonOf(error: unknown): string {
  return (error as Error | undefined)?.message || String(error);
}

async function within(timeoutMs: number, work: Promise<void>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`It was still waiting after ${timeoutMs} ms.`)), timeoutMs);
  });
  await Promise.race([work, late]).finally(() => clearTimeout(timer));
}
