// The `send` signal: a message is queued, or gets a failure as its outcome.
import { checkMessage, checkMessageId } from '../../../protocol/input-checks';
import type { Claim } from '../../../protocol/internal/claim';
import type { Signals } from '../../../protocol/internal/signals';
import type { Content } from '../../../protocol/messages';
import type { Problem } from '../../../protocol/public';
import { differingFields, mismatchOf, withFormerClaim } from '../state/claims';
import { note } from '../state/jobs';
import { isIdTaken, refuse } from '../state/log';
import { checkRoom, enqueue, storeMessage } from '../state/queue';
import type { State } from '../state/state';
import { take } from '../state/uploads';

export function receiveMessage(state: State, send: Signals['send'], randomId: string): void {
  const id = send.messageId || randomId;
  const content = contentOf(state, send);
  if (!mayRecord(state, id, send.claim) || isIdTaken(state, id)) return;
  const isClosed = state.lifeCycle.phase !== 'open' || (state.start.oneTurn && send.steer !== true);
  const problem: Problem | undefined = isClosed
    ? { code: 'closed', message: 'The conversation takes no more messages.' }
    : (checkContent(send, content) ?? checkRoom(state, content as Content));
  if (problem) refuse(state, id, problem);
  else
    enqueue(state, {
      id,
      origin: 'user',
      steer: send.steer === true,
      content: storeMessage(state, content as Content),
    });
}

export function contentOf(state: State, { parcel, message }: Signals['send']): Content | undefined {
  return parcel ? take(state, parcel) : message;
}

export function checkContent({ parcel }: Signals['send'], content: unknown): Problem | undefined {
  if (!parcel || content !== undefined) return checkMessage(content);
  return { code: 'invalid_input', message: 'Part of the message never arrived. Send it again under a new id.' };
}

/** A message with the wrong agent or context leaves no record. It could otherwise use up an id that the owner needs. */
export function mayRecord(state: State, id: string, claim: Claim | undefined): boolean {
  const problem = checkMessageId(id) ?? checkClaim(state, claim);
  if (problem) note(state, 'warn', 'Refused a message', { code: problem.code });
  return !problem;
}

export function checkClaim({ start, formerClaims = [], pin }: State, claim: Claim | undefined): Problem | undefined {
  if (!claim) return undefined;
  const next = pin.upgrade?.claim;
  const accepted = next ? [next, ...withFormerClaim(formerClaims, start, next)] : [start, ...formerClaims];
  // A sub-agent has no owner of its own. The client checks its caller's.
  const isForeign = claim.owner !== undefined && claim.owner !== start.owner && !start.delegation;
  const other = isForeign ? 'owner' : mismatchOf(claim, accepted);
  if (!other) return undefined;
  const fields = other === 'context' ? differingFields(claim.context, (next ?? start).context) : [];
  const where = fields.length > 0 ? ` They differ in ${fields.map((field) => JSON.stringify(field)).join(', ')}.` : '';
  return { code: 'context_mismatch', message: `This conversation has another ${other} than the one given.${where}` };
}
