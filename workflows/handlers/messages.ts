// The `send` signal: a message is queued, or gets a failure as its outcome.
import { log, uuid4 } from '@temporalio/workflow';
import { checkMessage, checkMessageId } from '../../protocol/input-checks';
import type { Claim } from '../../protocol/internal/claim';
import type { Signals } from '../../protocol/internal/signals';
import { isRecord, type Content } from '../../protocol/messages';
import type { Problem } from '../../protocol/public';
import { rememberSender } from '../sdk/async-context';
import { differingFields, mismatchOf, withFormerClaim } from '../state/claims';
import type { Conversation } from '../state/conversation';

export function receiveMessage(conversation: Conversation, send: Signals['send']): void {
  const { journal, uploads, state } = conversation;
  const { messageId, parcel, steer, claim } = (isRecord(send) ? send : {}) as Signals['send'];
  const id = messageId || uuid4();
  const content = parcel ? uploads.tryTake(parcel) : send?.message;
  // A message with the wrong agent or context leaves no record. It could otherwise use up an id that the owner needs.
  const unrecordable = checkMessageId(id) ?? checkClaim(conversation, claim);
  if (unrecordable) return log.warn('Refused a message', { code: unrecordable.code });
  if (journal.knows(id)) return;

  journal.open(id);
  const problem: Problem | undefined =
    state.lifeCycle.phase !== 'open' || (state.start.oneTurn && steer !== true)
      ? { code: 'closed', message: 'The conversation takes no more messages.' }
      : parcel && content === undefined
        ? { code: 'invalid_input', message: 'Part of the message never arrived. Send it again under a new id.' }
        : (checkMessage(content) ?? conversation.enqueue({ id, content: content as Content, steer: steer === true }));
  if (problem) journal.failMessage(id, problem);
  else rememberSender(id);
}

export function checkClaim({ state }: Conversation, claim: Claim | undefined): Problem | undefined {
  const { start, formerClaims = [], pin } = state;
  const next = pin.upgrade?.claim;
  const accepted = next ? [next, ...withFormerClaim([...formerClaims], start, next)] : [start, ...formerClaims];
  const isForeign = start.owner !== undefined && claim?.owner !== undefined && claim.owner !== start.owner;
  const other = isForeign ? 'owner' : claim && mismatchOf(claim, accepted);
  if (!other) return undefined;
  const fields = other === 'context' ? differingFields(claim?.context, (next ?? start).context) : [];
  const where = fields.length > 0 ? ` They differ in ${fields.map((field) => JSON.stringify(field)).join(', ')}.` : '';
  return { code: 'context_mismatch', message: `This conversation has another ${other} than the one given.${where}` };
}
