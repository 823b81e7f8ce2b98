// `approve`, `deny` and `upgrade`. An update that its validator rejects never enters the history.
import { defineUpdate, setHandler } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import { withoutNulls } from '../../protocol/input-checks';
import { isRecord } from '../../protocol/messages';
import { cutText } from '../../protocol/pages';
import { UPDATES, type Decision, type DecisionErrorCode, type DecisionInput } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { upgrade } from '../step/pinning';
import type { Router } from './router';

const MAX_FIELD_CHARS = 2000;
const EXPIRED = 'That approval has expired.';

export function setUpdateHandlers(router: Router): void {
  for (const [name, verdict] of [
    [UPDATES.approve, 'approved'],
    [UPDATES.deny, 'denied'],
  ] as const) {
    setHandler(
      defineUpdate<Decision, [DecisionInput]>(name),
      (input) => router.forChanging().approvals.decide(withoutNulls(input), verdict),
      {
        validator: (input) => validateDecision(router.forChanging(), withoutNulls(input), verdict),
        description: `Mark a waiting call as ${verdict}: { "id": "...", "by"?: "...", "reason"?: "..." }`,
      },
    );
  }
  setHandler(defineUpdate(UPDATES.upgrade), () => upgrade(router.forChanging()), {
    validator: () => void router.forChanging(),
    description: "Adopt the agent's current definition",
  });
}

function validateDecision({ approvals, turn }: Conversation, input: DecisionInput, verdict: Decision['verdict']): void {
  const isShortText = (field: unknown): boolean =>
    field === undefined || (typeof field === 'string' && field.length <= MAX_FIELD_CHARS);
  if (!isRecord(input) || typeof input.id !== 'string' || ![input.id, input.by, input.reason].every(isShortText)) {
    reject(
      'invalid_input',
      `A decision is { "id", "by"?, "reason"? }, each a string of at most ${MAX_FIELD_CHARS} characters.`,
    );
  }
  // An option that we ignored, such as an edited input, would let a call run that the person did not mean to approve.
  const unknown = Object.keys(input).find((field) => !['id', 'by', 'reason'].includes(field));
  if (unknown !== undefined)
    reject(
      'invalid_input',
      `A decision has no option ${JSON.stringify(cutText(unknown, 64))}, only "by" and "reason".`,
    );
  const earlier = approvals.decisionOn(input.id);
  if (earlier?.verdict === verdict) return;
  if (earlier)
    reject('already_decided', earlier.verdict === 'expired' ? EXPIRED : `That call was already ${earlier.verdict}.`);
  const approval = approvals.find(input.id);
  if (!approval || turn?.stopped) reject('unknown_approval', 'No call with that id waits for approval here.');
  // After an outage, the workflow can see a late decision before it sees that the approval's timer has fired.
  if (approval.expiresAt && Date.parse(approval.expiresAt) <= Date.now()) reject('already_decided', EXPIRED);
}

function reject(code: DecisionErrorCode, message: string): never {
  throw toFailure({ code, message }, false);
}
