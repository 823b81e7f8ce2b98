import { CancellationScope, sleep } from '@temporalio/workflow';
import type { State } from '../engine';

/** The one timer: for the earliest time that the engine waits for. */
export class Alarm {
  private timer?: { at: number; scope: CancellationScope };

  constructor(private readonly ring: () => void) {}

  set(alarm: State['alarm']): void {
    if (alarm?.at === this.timer?.at) return;
    this.timer?.scope.cancel();
    this.timer = alarm && { at: alarm.at, scope: new CancellationScope() };
    const { timer } = this;
    if (!alarm || !timer) return;
    const ring = (): void => {
      if (this.timer === timer) this.timer = undefined;
      this.ring();
    };
    timer.scope
      .run(() => sleep(Math.max(Math.ceil(alarm.at - Date.now()), 1), { summary: alarm.summary }))
      .then(ring, () => {});
  }
}
