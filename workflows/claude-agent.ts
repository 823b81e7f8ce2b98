import { CancellationScope, CancelledFailure } from '@temporalio/workflow';
import { toFailure } from '../protocol/agent-error';
import { checkInput, withoutNulls } from '../protocol/input-checks';
import type { AgentInput, Handover } from '../protocol/internal/input';
import type { Outcome } from '../protocol/internal/reads';
import { jsonBytes } from '../protocol/limits';
import { cutText } from '../protocol/pages';
import { FIRST_TURN, type Problem, type TurnResult } from '../protocol/public';
import type { Usage } from '../protocol/usage';
import { resumeWaits } from './calls/background';
import { setQueryHandlers } from './handlers/queries';
import { Router } from './handlers/router';
import { setUpdateHandlers } from './handlers/updates';
import { runConversation } from './loop';
import { hasFix } from './runtime/fixes';
import { guardAgainstLateQueries } from './sdk/late-query';
import { Conversation } from './state/conversation';
import { isCancelled } from './state/life-cycle';
import { initialState } from './state/saved-state';
import { publishStatus } from './state/status';
import { deliverReport, finishReports, unreportedCount } from './step/reports';
import { endQueued } from './step/turns';
import { takeOpening } from './transfer/opening';
import { loadHandover, Rollover } from './transfer/rollover';

/**
 * One conversation with an agent. Given a `message`, it completes with the answer. Given
 * `conversation: true`, it answers `send` signals until `close`, and completes with its usage.
 */
export async function claudeAgent(given: AgentInput): Promise<TurnResult | { usage: Usage }> {
  const input = withoutNulls(given);
  const root = CancellationScope.current();
  // A cancellation must not unwind the code below. It stops the turn instead, so that every call
  // still gets a result and every reader an outcome.
  return CancellationScope.nonCancellable(async () => {
    guardAgainstLateQueries();
    const router = new Router(input?.handover);
    const { conversation, opened } = input?.handover ? await takeOver(input.handover, router) : begin(input, router);
    root.cancelRequested.catch(() => conversation.cancel());

    const rollover = new Rollover(conversation, router);
    await opened;
    await runConversation(conversation, rollover);
    for (const { id } of conversation.waits.waiting) conversation.waits.settle({ id, verdict: 'withdrawn' });
    endQueued(conversation, problemOf(conversation) ?? NEVER_READ, () => true);
    if (unreportedCount(conversation) > 0) await finishReports(conversation);
    return finish(conversation);
  });
}

interface Started {
  conversation: Conversation;
  /** Set while pages of the input are still to come. */
  opened?: Promise<void>;
}

function begin(given: AgentInput, router: Router): Started {
  const ignoresOwnership = (given?.owner ?? given?.title) !== undefined && !hasFix('owners');
  const input = ignoresOwnership ? { ...given, owner: undefined, title: undefined } : given;
  const problem = checkInput(input);
  if (problem) {
    setHandlers(router);
    // A problem with `messages` quotes from them, and no worker has said yet whether it has a codec.
    throw toFailure({ ...problem, text: '', usage: {}, steps: 0 }, input?.messages !== undefined);
  }
  const { agent, context, delegation, watched, owner, title } = input;
  const state = initialState(
    { agent, context, owner, title, delegation, oneTurn: input.conversation !== true },
    watched,
  );
  const conversation = new Conversation({ state, messages: [] }, publishStatus);
  const opened = takeOpening(conversation, input);
  router.deliverTo(conversation);
  setHandlers(router);
  return { conversation, opened };
}

async function takeOver(handover: Handover, router: Router): Promise<Started> {
  setHandlers(router);
  const conversation = new Conversation(await loadHandover(handover), publishStatus);
  resumeWaits(conversation);
  for (const report of conversation.state.unreported ?? []) deliverReport(conversation, report);
  router.deliverTo(conversation);
  return { conversation };
}

function setHandlers(router: Router): void {
  router.setSignalHandlers();
  setUpdateHandlers(router);
  setQueryHandlers(router);
}

const NEVER_READ: Problem = { code: 'closed', message: 'The run ended before this message was read.' };

function problemOf({ state: { lifeCycle } }: Conversation): Problem | undefined {
  return lifeCycle.phase === 'ending' ? lifeCycle.problem : undefined;
}

function finish(conversation: Conversation): TurnResult | { usage: Usage } {
  const { start, lifeCycle, pin, usage } = conversation.state;
  const problem = problemOf(conversation);
  conversation.markClosed(problem ?? NEVER_READ);

  if (isCancelled(lifeCycle)) throw new CancelledFailure('The conversation was cancelled.');
  const outcome = start.oneTurn ? conversation.journal.outcomeOf(FIRST_TURN) : undefined;
  if (outcome) return completion(outcome, pin.sealed);
  if (problem) throw toFailure({ ...problem, text: '', usage, steps: 0 }, pin.sealed);
  return { usage };
}

const MAX_RESULT_BYTES = 1_000_000;
const CUT_TEXT_CHARS = 100_000;

/** A workflow's result or failure is one payload, so a long text is cut. */
function completion(outcome: Outcome, sealed: boolean): TurnResult {
  if (outcome.type === 'failure') {
    throw toFailure({ ...outcome.failure, text: cutText(outcome.failure.text, CUT_TEXT_CHARS) }, sealed);
  }
  const { result } = outcome;
  if (jsonBytes(result) <= MAX_RESULT_BYTES) return result;
  return {
    ...result,
    text: cutText(result.text, CUT_TEXT_CHARS),
    output: undefined,
    citations: undefined,
    truncated: true,
  };
}
