// When things happened in a step. The journal's events say what did, but it keeps only the latest, and no times.
import type { JournalEvent } from '../../protocol/internal/reads';
import type { CallFacts, StepFacts } from '../../protocol/internal/turn-facts';
import { cutText } from '../../protocol/pages';

const KEPT_SETBACKS = 20;
const REASON_CHARS = 300;

export function noteOnTimeline(step: StepFacts, event: JournalEvent): void {
  const now = new Date().toISOString();
  const callWith = (field: keyof CallFacts, id: string): CallFacts | undefined =>
    step.calls?.find((call) => call[field] === id);
  switch (event.type) {
    case 'retry':
    case 'blocked':
    case 'fallback':
    case 'repair':
      if ((step.setbacks ??= []).length < KEPT_SETBACKS)
        step.setbacks.push({ type: event.type, at: now, reason: cutText(event.reason, REASON_CHARS) });
      return;
    case 'approval':
    case 'waiting': {
      const call = callWith('idempotencyKey', event.id);
      if (call) (call.waits ??= []).push({ for: event.type === 'approval' ? 'approval' : 'result', from: now });
      return;
    }
    case 'decision':
    case 'settled':
      return endWait(callWith('idempotencyKey', event.id), now);
    case 'result': {
      const call = callWith('id', event.id);
      if (call) call.endedAt = now;
      return endWait(call, now);
    }
    default:
  }
}

function endWait(call: CallFacts | undefined, now: string): void {
  const wait = call?.waits?.at(-1);
  if (wait) wait.until ??= now;
}
