import type { AskRequest, NoReply, Reply } from '../../protocol/internal/activities';
import { runActivity } from '../runtime/activities';
import type { Step } from './step';

const RESUME_KEY = 'resume';

/** One Claude request. Its input refers to the transcript instead of holding it, so the history grows linearly. */
export async function ask(step: Step): Promise<Reply | NoReply> {
  const { conversation, definition, turn, number } = step;
  const { transcript, journal } = conversation;
  if (turn.announcedStep < number) journal.log(turn.id, { type: 'step', step: number });
  turn.announce(number);

  const resumeToken = turn.resumption?.revision === transcript.revision ? turn.resumption.token : undefined;
  const request: AskRequest = {
    agent: conversation.state.start.agent,
    turnId: turn.id,
    step: number,
    seq: journal.nextSeq(),
    revision: transcript.revision,
    length: transcript.entries.length,
    ...transcript.sinceMark(),
    maxTokens: turn.maxTokens,
    container: liveContainer(step),
    resumeKey: resumeToken && RESUME_KEY,
  };
  const options = { summary: `Claude, step ${number}`, heartbeatTimeout: definition.heartbeatTimeoutMs };
  const parcel = await conversation.holding(RESUME_KEY, resumeToken ?? null, () =>
    runActivity('claudeAgent.ask', request, options),
  );
  return conversation.uploads.take(parcel);
}

function liveContainer({ conversation, turn }: Step): string | undefined {
  const { container } = conversation.state;
  return container && (container.turnId === turn.id || Date.parse(container.expiresAt) > Date.now())
    ? container.id
    : undefined;
}
