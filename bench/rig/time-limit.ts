import { setTimeout as sleep } from 'node:timers/promises';

/** Rejects if the work takes longer. It does not stop the work. */
export function withinMinutes<T>(minutes: number, name: string, work: Promise<T>): Promise<T> {
  const late = sleep(minutes * 60_000, undefined, { ref: false }).then(() => {
    throw new Error(`${name} had not ended after ${minutes} minutes.`);
  });
  return Promise.race([work, late]);
}
