import type { AskRequest, Batched, NoReply, Reply } from '../../protocol/internal/activities';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import { askInBatch } from './batch';
import { runBilledActivity } from './billing';
import { claudeRequestOf } from './fallback';
import { applyRepair, repairFacts } from './repair';
import { parentIdOf, type Step } from './step';

const RESUME_KEY = 'resume';

/** `answer` is set if the request went along with loading the definition. */
export async function ask(step: Step, answer?: Reply | NoReply): Promise<Reply | NoReply> {
  const send = (more?: Partial<AskRequest>): Promise<Reply | NoReply | Batched> =>
    sendRequest(step.conversation, step.turn, more);
  const outcome =
    answer ?? (step.definition.batch ? await askInBatch(step, send) : ((await send()) as Reply | NoReply));
  if (outcome.type !== 'reply' || !outcome.repair || !hasFix('repair-in-activity')) return outcome;
  const failure = await applyRepair(step, outcome.repair);
  if (!failure) noteRequest(step.conversation, step.turn);
  return failure ?? outcome;
}

/** One Claude request. Its input refers to the transcript instead of holding it, so the history grows linearly. */
export function sendRequest(
  conversation: Conversation,
  turn: Turn,
  more?: Partial<AskRequest>,
): Promise<Reply | NoReply | Batched> {
  const { transcript, journal, state } = conversation;
  const number = turn.steps + 1;
  if (turn.announcedStep < number) journal.log(turn.id, { type: 'step', step: number });
  turn.announce(number);

  noteRequest(conversation, turn, more?.batch && true);
  const resumeToken = resumeTokenOf(conversation, turn);
  const request: AskRequest = {
    ...claudeRequestOf(conversation, turn),
    turnId: turn.id,
    step: number,
    seq: journal.nextSeq(),
    revision: transcript.revision,
    length: transcript.entries.length,
    ...transcript.sinceMark(),
    // 0.1.0 saved no mark with a definition.
    definitionMark: state.pin.mark ?? '',
    unwatched: (state.start.oneTurn && !state.watched) || undefined,
    maxTokens: turn.maxTokens,
    // The API keeps a container long after its `expires_at`, so the id is sent until it is rejected.
    container: state.container?.id,
    resumeKey: resumeToken && RESUME_KEY,
    tokens: transcript.tokenCounts,
    repair: repairFacts(transcript, turn),
    parentId: parentIdOf(conversation),
    ...more,
  };
  const name = state.pin.definition?.hooks?.includes('onReply') ? 'claudeAgent.checkedAsk' : 'claudeAgent.ask';
  const outcome = runBilledActivity(conversation, name, request, `Claude, step ${number}`);
  return conversation.held.until(outcome, RESUME_KEY, resumeToken ?? null);
}

function resumeTokenOf({ transcript }: Conversation, { resumption }: Turn): string | undefined {
  return resumption?.revision === transcript.revision ? resumption.token : undefined;
}

/** Records what `request()` needs to build the step's request again. */
function noteRequest(conversation: Conversation, turn: Turn, batched?: true): void {
  const { turnLog, transcript, state } = conversation;
  const facts = {
    length: transcript.entries.length,
    maxTokens: turn.maxTokens,
    container: state.container?.id,
    batched,
  };
  turnLog.noteStep(turn.id, turn.steps + 1, {
    model: claudeRequestOf(conversation, turn).model,
    request: resumeTokenOf(conversation, turn) === undefined ? facts : 'resumed',
  });
}
