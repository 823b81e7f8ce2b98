// The updates. One that its validator rejects never enters the history.
import { condition, defineUpdate, setHandler } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import { checkUpgrade, withoutNulls } from '../../protocol/input-checks';
import { ADVANCE_UPDATE } from '../../protocol/internal/waits';
import { UPDATES, type Decision, type DecisionInput, type Upgrade } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { callOf } from '../state/waits';
import { upgrade } from '../step/pinning';
import {
  checkDecision,
  checkHistoryRoom,
  checkResult,
  submitAnswer,
  submitDecision,
  throwIfRefused,
  toAnswer,
} from './answers';
import { checkRewind, rewind, type RewindRequest } from './rewind';
import type { Router } from './router';

type Handler<Payload> = (conversation: Conversation, payload: Payload) => unknown;

export function setUpdateHandlers(router: Router): void {
  const on = <Payload>(name: string, description: string, validate: Handler<Payload>, handle: Handler<Payload>): void =>
    setHandler(
      defineUpdate<unknown, [Payload]>(name),
      (payload) => handle(router.forChanging(), withoutNulls(payload)),
      {
        validator: (payload) => void validate(router.forChanging(), withoutNulls(payload)),
        description,
      },
    );

  for (const [name, verdict] of [
    [UPDATES.approve, 'approved'],
    [UPDATES.deny, 'denied'],
  ] as const) {
    on<DecisionInput>(
      name,
      `Mark a waiting call as ${verdict}: { "id": "...", "by"?: "...", "reason"?: "..." }`,
      (conversation, decision) => throwIfRefused(checkDecision(conversation, decision, verdict)),
      (conversation, decision) => submitDecision(conversation, decision, verdict),
    );
  }
  on<DecisionInput & { input: unknown }>(
    UPDATES.approveEdited,
    'Approve a waiting call with another input: { "id": "...", "input": { ... }, "by"?: "...", "reason"?: "..." }',
    (conversation, edit) =>
      throwIfRefused(checkDecision(conversation, edit, 'approved', true) ?? checkHistoryRoom(edit)),
    async (conversation, edit): Promise<Decision | undefined> => {
      const check = (): ReturnType<typeof checkDecision> => checkDecision(conversation, edit, 'approved', true);
      await submitAnswer(conversation, { type: 'edit', ...edit }, check);
      return conversation.waits.decisionOn(edit.id);
    },
  );
  for (const [name, description] of [
    [UPDATES.resolve, 'Give a waiting call its result: { "id": "...", "value": ... }'],
    [UPDATES.reject, 'Fail a waiting call: { "id": "...", "message": "..." }'],
  ] as const) {
    on<unknown>(
      name,
      description,
      (conversation, payload) =>
        throwIfRefused(checkResult(conversation, toAnswer(name, payload)) ?? checkHistoryRoom(payload)),
      (conversation, payload) => {
        const answer = toAnswer(name, payload);
        return submitAnswer(conversation, answer, () => checkResult(conversation, answer));
      },
    );
  }
  on<Upgrade | undefined>(
    UPDATES.upgrade,
    'Adopt the current definition: { "agent"?: "...", "context"?: ... }',
    (_, given) => {
      const problem = checkUpgrade(given ?? {});
      if (problem) throw toFailure(problem, false);
    },
    (conversation, given) => upgrade(conversation, given ?? {}),
  );
  on<RewindRequest>(UPDATES.rewind, 'Drop a turn and the later ones: { "turnId": "..." }', checkRewind, rewind);
  on<number>(
    ADVANCE_UPDATE,
    "Internal: for tests, brings every wait's expiry closer",
    (_, ms) => {
      if (!(Number.isFinite(ms) && ms > 0 && ms <= LONGEST_ADVANCE_MS))
        throw toFailure({ code: 'invalid_input', message: 'Give a number of milliseconds.' }, false);
    },
    advance,
  );
}

const LONGEST_ADVANCE_MS = 100 * 366 * 24 * 3600_000;

/** Returns once every wait that is now due has ended. */
async function advance({ waits }: Conversation, ms: number): Promise<void> {
  waits.advance(ms);
  const due = waits.all.filter((wait) => Date.parse(callOf(wait).expiresAt ?? '') <= Date.now());
  await condition(() => !waits.all.some((wait) => due.includes(wait)));
}
