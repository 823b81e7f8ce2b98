// A request that goes through the Message Batches API. The wait is a series of timers, so it holds no worker slot.
import { CancellationScope, log, sleep } from '@temporalio/workflow';
import type { AskRequest, Batched, BatchProgress, NoReply, Reply } from '../../protocol/internal/activities';
import { waitBeforeCheck } from '../../protocol/limits';
import { runActivity } from '../runtime/activities';
import type { PendingBatch } from '../state/turn';
import { claudeRequestOf } from './fallback';
import type { Step } from './step';

/** The API ends every batch within 24 hours. After this long, we read it whatever the checks say. */
const GIVE_UP_MS = 25 * 3600_000;
/** A cancelled batch takes a while to end, and only then says whether it was billed. */
const WAITS_FOR_CANCEL_MS = [1000, 2000];

type Send = (more?: Pick<AskRequest, 'batch'>) => Promise<Reply | NoReply | Batched>;

export async function askInBatch(step: Step, send: Send): Promise<Reply | NoReply> {
  const { conversation, turn } = step;
  try {
    const created = await send({ batch: 'create' });
    if (created.type !== 'batched') return created;
    conversation.unblock();
    const ended = await untilEnded(step);
    return (await (ended ? collect(step, send, ended) : send())) as Reply | NoReply;
  } finally {
    // The turn was stopped, or has made its request live.
    if (turn.batch) await CancellationScope.nonCancellable(() => abandon(step));
  }
}

/** Returns nothing if `within` has passed, in which case the batch has been told to cancel. */
async function untilEnded(step: Step): Promise<BatchProgress['ended']> {
  const since = Date.now();
  const { withinMs = Infinity } = step.definition.batch ?? {};
  for (;;) {
    const age = Date.now() - since;
    await sleep(Math.max(Math.min(waitBeforeCheck(age), withinMs - age), 1), { summary: 'Waiting for the batch' });
    const isLate = Date.now() - since >= withinMs;
    const { ended } = await check(step, isLate);
    if (isLate) return ended === 'billed' ? ended : undefined;
    if (ended || age >= GIVE_UP_MS) return ended ?? 'billed';
  }
}

async function collect(step: Step, send: Send, ended: BatchProgress['ended']): ReturnType<Send> {
  const { conversation, turn } = step;
  const { id, estimate } = turn.batch as PendingBatch;
  const before = turn.usage;
  try {
    const outcome = await send({ batch: { id } });
    if (ended === 'billed' && turn.usage === before) conversation.charge(estimate);
    turn.setBatch(undefined);
    return outcome;
  } finally {
    // A reply that came just after a stop has been counted too.
    if (turn.usage !== before) turn.setBatch(undefined);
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
