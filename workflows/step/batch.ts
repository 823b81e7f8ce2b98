// A request that goes through the Message Batches API. The wait is a series of timers, so it holds no worker slot.
import { CancellationScope, log, sleep } from '@temporalio/workflow';
import type { AskRequest, Batched, BatchProgress, NoReply, Reply } from '../../protocol/internal/activities';
import { waitBeforeCheck } from '../../protocol/limits';
import { failed } from '../../protocol/results';
import { countTokens } from '../../protocol/usage';
import { runActivity } from '../runtime/activities';
import { publishStatus } from '../state/status';
import type { PendingBatch } from '../state/turn';
import { block, waitWhileBlocked } from './blocked';
import { claudeRequestOf } from './fallback';
import type { Step } from './step';

/** The API ends every batch within 24 hours. After this long, we read it whatever the checks say. */
const GIVE_UP_MS = 25 * 3600_000;
/** A cancelled batch takes a while to end, and only then says whether it was billed. */
const WAITS_FOR_CANCEL_MS = [1000, 2000];
/** The upgrade may be what mends the fault, and only a new step can adopt it. */
const UPGRADED: NoReply = { type: 'interrupted', reason: 'An upgrade came before the batch could be read.', usage: {} };

type Send = (more?: Pick<AskRequest, 'batch'>) => Promise<Reply | NoReply | Batched>;

export async function askInBatch(step: Step, send: Send): Promise<Reply | NoReply> {
  const { conversation, turn } = step;
  if (timeLeft(step) <= 0) return (await send()) as Reply | NoReply;
  try {
    const created = await send({ batch: 'create' });
    if (created.type !== 'batched') return created;
    conversation.unblock();
    turn.noteBatching(Date.now());
    const ended = await untilEnded(step);
    return (await (ended ? collect(step, send, ended) : send())) as Reply | NoReply;
  } finally {
    // The turn was stopped, or has made its request live.
    if (turn.batch) await CancellationScope.nonCancellable(() => abandon(step));
  }
}

/** `within` counts from the step's first batch, so trying the step again does not start it afresh. */
function timeLeft({ definition, turn }: Step): number {
  return (definition.batch?.withinMs ?? Infinity) - (Date.now() - (turn.batchingSince ?? Date.now()));
}

/** Returns nothing if `within` has passed, in which case the batch has been told to cancel. */
async function untilEnded(step: Step): Promise<BatchProgress['ended']> {
  const since = Date.now();
  for (;;) {
    const age = Date.now() - since;
    await sleep(Math.max(Math.min(waitBeforeCheck(age), timeLeft(step)), 1), { summary: 'Waiting for the batch' });
    const isLate = timeLeft(step) <= 0;
    const { ended } = await check(step, isLate);
    if (isLate) return ended === 'billed' ? ended : undefined;
    if (ended || age >= GIVE_UP_MS) return ended ?? 'billed';
  }
}

async function collect(step: Step, send: Send, ended: BatchProgress['ended']): ReturnType<Send> {
  const { conversation, turn } = step;
  const { id, estimate } = turn.batch as PendingBatch;
  const tokensBefore = countTokens(turn.usage);
  const isCounted = (): boolean => countTokens(turn.usage) > tokensBefore;
  try {
    const outcome = await read(step, () => send({ batch: { id } }), ended);
    if (ended === 'billed' && !isCounted()) conversation.charge(estimate);
    turn.setBatch(undefined);
    return outcome;
  } finally {
    // A reply that came just after a stop has been counted too.
    if (isCounted()) turn.setBatch(undefined);
  }
}

/** A reply that has been paid for is worth waiting for. So a blocked turn waits here, where it still has its batch. */
async function read(step: Step, send: Send, ended: BatchProgress['ended']): ReturnType<Send> {
  const { conversation, turn } = step;
  for (let known = ended; ; known = (await check(step, false)).ended ?? known) {
    const outcome = await send();
    if (outcome.type !== 'blocked' || known === 'unbilled') return outcome;
    const problem = block(conversation, turn, outcome);
    if (problem) return failed(problem.code, problem.message);
    publishStatus(conversation);
    await waitWhileBlocked(conversation);
    if (conversation.state.pin.upgrade) return UPGRADED;
  }
}

/** Cancels the batch, and counts what it cost if the cancel came too late. */
async function abandon(step: Step): Promise<void> {
  const { conversation, turn } = step;
  const { id, estimate } = turn.batch as PendingBatch;
  let progress = await check(step, true);
  for (const waitMs of WAITS_FOR_CANCEL_MS) {
    if (progress.ended) break;
    await sleep(waitMs, { summary: 'Waiting for the batch to be cancelled' });
    progress = await check(step, true);
  }
  if (!progress.ended) log.warn('A cancelled batch has not ended, so its usage is estimated', { id });
  if (progress.ended !== 'unbilled') conversation.charge(progress.usage ?? estimate);
  turn.setBatch(undefined);
}

async function check({ conversation, definition, turn }: Step, cancel: boolean): Promise<BatchProgress> {
  const batch = turn.batch as PendingBatch;
  const progress = await runActivity(
    'claudeAgent.checkBatch',
    { ...claudeRequestOf(conversation, turn), id: batch.id, cancel: cancel || undefined },
    { summary: cancel ? 'Cancel the batch' : 'Check the batch', heartbeatTimeout: definition.heartbeatTimeoutMs },
  );
  turn.setBatch({ ...batch, error: progress.error });
  return progress;
}
