import type { AskRequest, NoReply, Reply } from '../../protocol/internal/activities';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import { runBilledActivity } from './billing';
import { applyRepair, repairFacts } from './repair';
import { parentIdOf, type Step } from './step';

const RESUME_KEY = 'resume';

/** `answer` is set if the request went along with loading the definition. */
export async function ask(step: Step, answer?: Reply | NoReply): Promise<Reply | NoReply> {
  const outcome = answer ?? (await sendRequest(step.conversation, step.turn));
  if (outcome.type !== 'reply' || !outcome.repair || !hasFix('repair-in-activity')) return outcome;
  return (await applyRepair(step, outcome.repair)) ?? outcome;
}

/** One Claude request. Its input refers to the transcript instead of holding it, so the history grows linearly. */
export function sendRequest(
  conversation: Conversation,
  turn: Turn,
  more?: Partial<AskRequest>,
): Promise<Reply | NoReply> {
  const { transcript, journal, state } = conversation;
  const number = turn.steps + 1;
  if (turn.announcedStep < number) journal.log(turn.id, { type: 'step', step: number });
  turn.announce(number);

  const resumeToken = turn.resumption?.revision === transcript.revision ? turn.resumption.token : undefined;
  const request: AskRequest = {
    agent: state.start.agent,
    turnId: turn.id,
    step: number,
    seq: journal.nextSeq(),
    revision: transcript.revision,
    length: transcript.entries.length,
    ...transcript.sinceMark(),
    // 0.1.0 saved no mark with a definition.
    definitionMark: state.pin.mark ?? '',
    model: state.pin.definition?.request.model,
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
  return conversation.holding(RESUME_KEY, resumeToken ?? null, () =>
    runBilledActivity(conversation, 'claudeAgent.ask', request, `Claude, step ${number}`),
  );
}
