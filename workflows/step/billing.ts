// Whatever a request to Claude may have cost is counted, however the request ends.
import { CancellationScope, CancelledFailure, condition } from '@temporalio/workflow';
import type { Activities, Batched, NoReply, Pinned, Reply, Summary } from '../../protocol/internal/activities';
import { DEFAULT_HEARTBEAT_TIMEOUT_MS, REQUEST_KEEP_ALIVE_MS } from '../../protocol/limits';
import { replyText } from '../../protocol/messages';
import type { Returned } from '../../protocol/pages';
import { runActivity } from '../runtime/activities';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';

/** A live worker hears of a stop at its next heartbeat. A stop does not wait longer than this for a lost one. */
const USAGE_WAIT_MS = REQUEST_KEEP_ALIVE_MS + 1000;
/** A batch can be cancelled only by its id, so a stop outwaits the call that creates one, which may take a minute. */
const BATCH_ID_WAIT_MS = 60_000 + USAGE_WAIT_MS;

type Summarize = 'claudeAgent.summarize' | 'claudeAgent.checkedSummarize';
type Name = 'claudeAgent.ask' | 'claudeAgent.checkedAsk' | Summarize;
type Outcome<N extends Name> = (N extends Summarize ? Summary : Reply | Batched) | NoReply;
type Result<N extends Name> = Returned<Outcome<N>> & { pinned?: Pinned };
type Ended<N extends Name> = { parcel: Result<N> } | { error: unknown };

/** Settles one await after the activity does, since 0.1.0's histories depend on that. See CONTRIBUTING.md. */
export function runBilledActivity<N extends Name>(
  conversation: Conversation,
  name: N,
  request: Parameters<Activities[N]>[0],
  summary: string,
): Promise<Outcome<N>> {
  const scope = CancellationScope.current();
  const activity = runActivity(name, request, {
    summary,
    heartbeatTimeout: conversation.state.pin.definition?.heartbeatTimeoutMs ?? DEFAULT_HEARTBEAT_TIMEOUT_MS,
    // A stopped activity still returns what it has cost.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
  }) as Promise<Result<N>>;
  const usageWaitMs = 'batch' in request && request.batch === 'create' ? BATCH_ID_WAIT_MS : USAGE_WAIT_MS;

  return new Promise((resolve, reject) => {
    let ended: Ended<N> | undefined;
    let wasStopped = false;
    const end = (how: Ended<N>): void => {
      ended = how;
      if (wasStopped) return;
      if ('error' in how) return reject(how.error);
      try {
        resolve(countResult(conversation, how.parcel));
      } catch (error) {
        reject(error);
      }
    };
    activity.then(
      (parcel) => end({ parcel }),
      (error: unknown) => end({ error }),
    );

    const watchForStop = async (): Promise<void> => {
      await CancellationScope.nonCancellable(() => condition(() => ended !== undefined || scope.consideredCancelled));
      if (ended) return;
      wasStopped = true;
      if (hasFix('usage-of-failures')) {
        const options = { summary: 'Stopped, waiting for the usage' };
        await CancellationScope.nonCancellable(() => condition(() => ended !== undefined, usageWaitMs, options));
        const late = ended as Ended<N> | undefined;
        if (late && 'parcel' in late) keepShown(conversation, countResult(conversation, late.parcel));
      }
      reject(new CancelledFailure('Stopped'));
    };
    watchForStop().catch(reject);
  });
}

export function countResult<N extends Name>(conversation: Conversation, parcel: Result<N>): Outcome<N> {
  if (parcel.pinned) conversation.adopt(parcel.pinned);
  const outcome = conversation.uploads.take<Outcome<N>>(parcel);
  // Noted here, so that a batch that was made just as the turn was stopped is cancelled too.
  if (outcome.type === 'batched') {
    const { id, estimate } = outcome as Batched;
    conversation.turn?.setBatch({ id, estimate, since: new Date().toISOString() });
  }
  // 0.1.0 counted only replies and summaries.
  const wasCounted = outcome.type === 'reply' || outcome.type === 'summary';
  if ('usage' in outcome && outcome.usage && (wasCounted || hasFix('usage-of-failures')))
    conversation.charge(outcome.usage);
  return outcome;
}

/** A user may have read some of the reply before they stopped it. */
function keepShown(conversation: Conversation, outcome: Summary | Reply | Batched | NoReply): void {
  const shown = outcome.type === 'reply' ? replyText(outcome.content) : 'shown' in outcome && outcome.shown;
  if (shown && (shown.text || shown.thinking)) conversation.keepStoppedReply(shown);
}
