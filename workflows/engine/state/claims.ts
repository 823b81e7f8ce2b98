// Which senders a conversation still answers once its agent or its context has changed.
import type { Claim } from '../../../protocol/internal/claim';
import { canonicalJson, isRecord } from '../../../protocol/messages';

const KEPT_CLAIMS = 20;

/**
 * Every former agent may still be named. A former context may be named only while the present one merely adds to it,
 * as in a deploy. Once a field has changed, such as a user's id, the old context must not open the conversation.
 */
export function withFormerClaim(former: Claim[] = [], before: Claim, now: Claim): Claim[] {
  const claims = [...former, before].map(({ agent, context }) => ({
    agent,
    context: onlyAddsTo(context, now.context) ? context : now.context,
  }));
  const distinct = [...new Map(claims.map((claim) => [canonicalJson(claim), claim])).values()];
  // The first agent is the one that most handles were made for.
  return distinct.length > KEPT_CLAIMS ? distinct.toSpliced(1, 1) : distinct;
}

/** What differs in a sender's claim from every one that the conversation accepts. */
export function mismatchOf(claim: Claim, accepted: readonly Claim[]): 'agent' | 'context' | undefined {
  if (!accepted.some(({ agent }) => agent === claim.agent)) return 'agent';
  const json = canonicalJson(claim.context);
  return accepted.some(({ context }) => canonicalJson(context) === json) ? undefined : 'context';
}

/** Only the names, since a context's values may be another user's. */
export function differingFields(given: unknown, actual: unknown): string[] {
  if (!isRecord(given) || !isRecord(actual)) return [];
  return Object.keys({ ...given, ...actual }).filter(
    (field) => canonicalJson(given[field]) !== canonicalJson(actual[field]),
  );
}

function onlyAddsTo(before: unknown, now: unknown): boolean {
  if (!isRecord(before) || !isRecord(now)) return before === undefined || canonicalJson(before) === canonicalJson(now);
  return Object.entries(before).every(([field, value]) => onlyAddsTo(value, now[field]));
}
