import { cutText } from '../../protocol/pages';
import type { TurnEvent } from '../../protocol/public';

const TICK_MS = 50;
/** Text that comes more often than this reads smoothly as it is. */
const WORTH_PACING_MS = 200;

/** Spreads text that arrives in bursts over the time until the next burst, so that it reads as if it streamed. */
export class Pacer {
  private readonly backlog: TurnEvent[] = [];
  private shownAt = 0;
  private endsAt = 0;

  /** How long until more is due. */
  get waitMs(): number {
    return this.backlog.length > 0 ? TICK_MS : Infinity;
  }

  /** These events, and any that still wait, are shown within `overMs`. */
  add(events: TurnEvent[], overMs: number, now = performance.now()): void {
    if (events.length === 0) return;
    if (this.backlog.length === 0) this.shownAt = now - TICK_MS;
    this.backlog.push(...events);
    this.endsAt = overMs >= WORTH_PACING_MS && events.every(isText) ? now + overMs : 0;
  }

  *due(now = performance.now()): Generator<TurnEvent> {
    const { backlog, shownAt, endsAt } = this;
    const waiting = backlog.reduce((sum, event) => sum + (isText(event) ? event.text.length : 0), 0);
    let chars = now >= endsAt ? Infinity : Math.floor((waiting * (now - shownAt)) / (endsAt - shownAt));
    for (let event = backlog[0]; event && chars > 0; event = backlog[0]) {
      if (isText(event) && event.text.length > chars) {
        const text = cutText(event.text, chars);
        if (text === '') return;
        this.shownAt = now;
        backlog[0] = { ...event, text: event.text.slice(text.length) };
        return yield { ...event, text };
      }
      this.shownAt = now;
      chars -= isText(event) ? event.text.length : 0;
      yield backlog.shift() as TurnEvent;
    }
  }
}

export function isText(event: TurnEvent): event is Extract<TurnEvent, { type: 'text' | 'thinking' }> {
  return event.type === 'text' || event.type === 'thinking';
}
