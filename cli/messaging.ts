// What `chat` and `send` share.
import type { Conversation, Message } from '../client';
import { UsageError } from './errors';
import { readHistory } from './input';
import type { StartOptions } from './options';
import type { Target } from './target';

export async function readHistoryFor({ id, stage }: Target, { history }: StartOptions): Promise<Message[] | undefined> {
  if (history !== undefined && stage !== 'new') {
    throw new UsageError(`${id} has already begun, so it cannot take --history. Give the copy a new id.`);
  }
  return readHistory(history);
}

/** A conversation that exists keeps its agent and context. If a context is given, both must match. */
export function conversationFor(target: Target, { agent, context }: StartOptions, messages?: Message[]): Conversation {
  const { id, stage, agents } = target;
  if (agent !== undefined && agent !== target.agent && !target.formerAgents?.includes(agent)) {
    throw new UsageError(`${id} is a conversation with ${target.agent}, not ${agent}.`);
  }
  if (stage !== 'new' && context === undefined) return target.conversation;
  return agents.conversation(target.agent, { id, context, messages });
}
