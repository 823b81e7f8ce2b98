// What an export has besides its messages.
import type { Recording, TurnStart } from '../../protocol/recording';
import { addUsage, type Usage } from '../../protocol/usage';
import type { Conversation } from '../state/conversation';

export function recordingHead(conversation: Conversation, length?: number): Omit<Recording, 'messages'> {
  const { state, transcript, turnLog, waits } = conversation;
  const logged = new Map(turnLog.all.map((turn) => [turn.number, turn]));
  const decided = new Map(waits.decisions.map((decision) => [decision.id, decision]));
  const turns: TurnStart[] = [];
  for (const [from, entry] of transcript.entries.slice(0, length).entries()) {
    const turn = logged.get(entry.turn ?? 0);
    logged.delete(entry.turn ?? 0);
    if (!turn || entry.role !== 'user') continue;
    const { id, origin, agent, steps, messages } = turn;
    const decisions = steps
      .flatMap(({ calls = [] }) => calls)
      .flatMap(({ id: callId, idempotencyKey: key = '' }) => (decided.has(key) ? [[callId, decided.get(key)]] : []));
    const usage = steps.reduce<Usage>((sum, step) => addUsage(sum, step.usage ?? {}), {});
    turns.push({
      id,
      from,
      origin,
      agent,
      ...(Object.keys(usage).length > 0 && conversation.withCost(usage)),
      hasNote: messages[0]?.hasNote,
      decisions: decisions.length > 0 ? Object.fromEntries(decisions) : undefined,
    });
  }
  return { agent: state.start.agent, context: state.start.context, turns };
}
