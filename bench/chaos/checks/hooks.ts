// What the hooks guard, and which agent has the conversation.
import { effectsIn, recordsIn, type Evidence } from '../evidence';
import { CARD_NUMBER, parentOf } from '../names';
import { conversationAt } from '../plan';

export function* guardsHeld(evidence: Evidence): Iterable<string> {
  const { plan, ledger, visits } = evidence;
  const allowed = new Set<string | undefined>();
  for (const entry of ledger) {
    if (entry.type === 'hook' && entry.name === 'wrapCall' && !entry.refuses) allowed.add(entry.place);
    if (entry.type !== 'effect') continue;
    const { place, request } = entry;
    const { tenant, messages } = conversationAt(plan, place);
    if (!request) {
      const agent = plan.steps.get(parentOf(place))?.agent;
      if ((agent === 'desk' || agent === 'billing') && !allowed.has(place)) yield `${place} ran without wrapCall`;
    } else if (tenant && plan.steps.get(place)?.agent && !(request.isPrepared && request.isNoted)) {
      yield `${place} was asked without ${request.isPrepared ? 'onMessage' : 'prepare'}`;
    } else if (messages.some((message) => message.fails === 'declined' && message.place === parentOf(place))) {
      yield `${place} was asked, although onMessage declines its message`;
    }
  }
  for (const { place, text } of recordsIn(evidence))
    if (text?.includes(CARD_NUMBER)) yield `${place} was recorded without onReply`;
  for (const { id, answers, readings, transcript } of visits)
    if (JSON.stringify([[...answers], readings, transcript]).includes(CARD_NUMBER))
      yield `${id} was shown what onReply takes out`;
}

/** A hand-off lasts, through upgrades too, unless a rewind takes it back. */
export function* rightAgent(evidence: Evidence): Iterable<string> {
  for (const { place, request } of effectsIn(evidence)) {
    const agent = evidence.plan.steps.get(place)?.agent;
    if (agent && request?.agent !== agent) yield `${place} went to ${request?.agent} in place of ${agent}`;
  }
}
