// One request to Claude. Its input refers to the transcript instead of holding it, so the history grows linearly.
import type { AskRequest, Batched, NoReply, Pinned, Reply } from '../../../protocol/internal/activities';
import { replyText, type ReplyText } from '../../../protocol/messages';
import { startActivity } from '../state/jobs';
import { recordInStep } from '../state/log';
import type { Job, JobEnd, Turn } from '../state/parts';
import { charge } from '../state/spending';
import { parentOf, type State } from '../state/state';
import { sinceMark, tokensOf } from '../state/transcript';
import { unpack } from '../state/uploads';
import { noteBatch, onBatchRead, timeLeftForBatch } from './batch';
import { onNoReply } from './no-reply';
import { adopt, onNoDefinition } from './pinning';
import { repairFacts } from './repair';
import { keepUnfinished, onReply } from './replies';
import { claudeRequestOf, turnOf } from './step';
import { failTurn } from './turns';

const RESUME_KEY = 'resume';

export function askClaude(state: State, turn: Turn): void {
  const isBatched = state.pin.definition?.batch && timeLeftForBatch(state, turn) > 0;
  sendRequest(state, turn, isBatched ? { batch: 'create' } : {});
}

export function sendRequest(state: State, turn: Turn, more: Partial<AskRequest>): void {
  const { start, pin, transcript } = state;
  const step = turn.steps + 1;
  const common = claudeRequestOf(state, turn);
  const again = turn.askedStep >= step || undefined;
  turn.askedStep = step;
  const input: AskRequest = {
    ...common,
    turnId: turn.id,
    step,
    seq: recordRequest(state, turn, { again, batched: more.batch && true }),
    revision: transcript.revision,
    length: transcript.slots.length,
    ...sinceMark(state),
    definitionMark: pin.mark ?? '',
    unwatched: (start.oneTurn && !start.watched) || undefined,
    maxTokens: turn.maxTokens,
    // The API keeps a container long after its `expires_at`, so the id is sent until it is rejected.
    container: state.container,
    resumeKey: resumeTokenOf(state, turn) && RESUME_KEY,
    tokens: tokensOf(state),
    repair: repairFacts(state, turn),
    parentId: parentOf(state),
    ...more,
  };
  const batch = more.batch && (more.batch === 'create' ? 'create' : 'read');
  startActivity(
    state,
    { type: 'ask', pins: more.pin, batch, held: { key: RESUME_KEY, value: resumeTokenOf(state, turn) ?? null } },
    {
      name: 'claudeAgent.ask',
      input,
      summary: `Claude, step ${step}`,
      heartbeatTimeoutMs: pin.definition?.heartbeatTimeoutMs,
      outlivesCancel: true,
    },
  );
}

/** Records what `request()` needs to build the step's request again. */
export function recordRequest(state: State, turn: Turn, { again, batched }: { again?: true; batched?: true }): number {
  const { transcript, pin, container } = state;
  const resumed = resumeTokenOf(state, turn) === undefined ? undefined : true;
  const place = { length: transcript.slots.length, revision: transcript.revision, definition: pin.generation };
  const facts = { ...place, maxTokens: turn.maxTokens, container, batched, resumed } as const;
  return recordInStep(state, turn, { type: 'request', model: claudeRequestOf(state, turn).model, again, facts });
}

function resumeTokenOf({ transcript }: State, { resumption }: Turn): string | undefined {
  return resumption?.revision === transcript.revision ? resumption.token : undefined;
}

/** Whatever the request may have cost is counted, however it ended. */
export function onAsked(state: State, job: Job<'ask'>, ended: JobEnd): void {
  const turn = turnOf(state);
  const pinned = 'value' in ended && (ended.value as { pinned?: Pinned }).pinned;
  if (pinned) adopt(state, pinned);
  const end = unpack<Reply | NoReply | Batched | Pinned>(state, ended);
  if ('failure' in end) return failTurn(turn, end.failure);
  const outcome = end.value;
  if (outcome.type === 'pinned') return adopt(state, outcome);
  // Noted even after a stop, so that the batch is cancelled too.
  if (outcome.type === 'batched') return noteBatch(state, turn, outcome);

  if ('usage' in outcome && outcome.usage) charge(state, outcome.usage);
  if (job.batch === 'read' && turn.batch && onBatchRead(state, turn, turn.batch, outcome)) return;
  if (turn.ending) return keepUnfinished(state, turn, shownOf(outcome));
  if (outcome.type === 'reply') return onReply(state, turn, outcome);
  if (!state.pin.definition && (outcome.type === 'blocked' || outcome.type === 'failed'))
    return onNoDefinition(state, turn, outcome);
  onNoReply(state, turn, outcome);
}

/** A user may have read some of the reply before they stopped it. */
function shownOf(outcome: Reply | NoReply): ReplyText | undefined {
  return outcome.type === 'reply'
    ? replyText(outcome.content)
    : outcome.type === 'interrupted'
      ? outcome.shown
      : undefined;
}
