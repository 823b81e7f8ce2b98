// A conversation records its agent's definition once. A change to it would invalidate Claude's
// thinking signatures and the prompt cache, so it happens only on an upgrade.
import { toFailure } from '../../protocol/agent-error';
import type { Blocked, Failed, NoReply, Pinned, Reply } from '../../protocol/internal/activities';
import { runActivity } from '../runtime/activities';
import type { Conversation } from '../state/conversation';
import type { ReadOnly } from '../state/read-only';
import { resume } from './blocked';

export interface Loaded extends ReadOnly<Omit<Pinned, 'mark'>> {
  /** Set if the step's request went along with loading the definition. */
  answer?: Reply | NoReply;
}

export async function ensurePinned(conversation: Conversation): Promise<Loaded | Blocked | Failed> {
  const { definition, upgrade, repin } = conversation.state.pin;
  if (definition && !upgrade && !repin) return { type: 'pinned', definition };
  conversation.setUpgrade(undefined);
  // The agent may still be being deployed. A failure would use up a conversation's id, but a run can be started again.
  const { oneTurn, delegation } = conversation.state.start;
  const waitForAgent = !oneTurn || delegation ? true : undefined;
  const pinned = upgrade ?? (await loadDefinition(conversation, waitForAgent));
  if (pinned.type === 'pinned') conversation.adopt(pinned);
  return pinned;
}

/** Takes the definition that workers now have. A running turn adopts it at its next step. */
export async function upgrade(conversation: Conversation): Promise<{ changed: boolean }> {
  const pinned = await loadDefinition(conversation);
  const { definition, sealed } = conversation.state.pin;
  if (pinned.type === 'failed') throw toFailure(pinned.problem, sealed);
  if (pinned.type === 'blocked') throw toFailure({ code: 'blocked', message: pinned.reason }, sealed);
  conversation.setUpgrade(conversation.turn ? pinned : undefined);
  if (conversation.turn) resume(conversation);
  else conversation.adopt(pinned);
  return { changed: JSON.stringify(pinned.definition) !== JSON.stringify(definition) };
}

async function loadDefinition(
  { state, uploads }: Conversation,
  waitForAgent?: true,
): Promise<Pinned | Blocked | Failed> {
  const { agent, context } = state.start;
  return uploads.take(
    await runActivity('claudeAgent.pin', { agent, context, waitForAgent }, { summary: 'Load the agent' }),
  );
}
