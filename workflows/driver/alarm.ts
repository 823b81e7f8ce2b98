import { CancellationScope, sleep } from '@temporalio/workflow';
import type { State } from '../engine';

/** The one timer: for the earliest time that the engine waits for. */
export class Alarm {
  private timer?: { at: number; scope: CancellationScope };
  private rangFor = 0;

  constructor(private readonly ring: () => void) {}

  /**
   * The workflow's clock, but never before a timer that has fired. A late query can make a worker take in that timer
   * with the previous task's time. It would set the timer again, where a replay goes on.
   */
  get now(): number {
    return Math.max(Date.now(), this.rangFor);
  }

  set(alarm: State['alarm']): void {
    if (alarm?.at === this.timer?.at) return;
    this.timer?.scope.cancel();
    this.timer = alarm && { at: alarm.at, scope: new CancellationScope() };
    const { timer } = this;
    if (!alarm || !timer) return;
    const ring = (): void => {
      if (this.timer === timer) this.timer = undefined;
      this.rangFor = Math.max(this.rangFor, timer.at);
      this.ring();
    };
    timer.scope
      .run(() => sleep(Math.max(Math.ceil(alarm.at - Date.now()), 1), { summary: alarm.summary }))
      .then(ring, () => {});
  }
}
