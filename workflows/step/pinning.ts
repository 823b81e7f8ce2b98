// The definition is recorded once, because thinking signatures and the prompt cache cover it.
import { toFailure } from '../../protocol/agent-error';
import type { Blocked, Failed, Pinned } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import { runActivity } from '../runtime/activities';
import type { Conversation } from '../state/conversation';
import { publishStatus } from '../state/status';
import { resume } from './blocked';

export async function ensurePinned(conversation: Conversation): Promise<Omit<Pinned, 'mark'> | Blocked | Failed> {
  const { definition, upgrade, repin } = conversation;
  if (definition && !upgrade && !repin) return { type: 'pinned', definition };
  conversation.upgrade = undefined;
  const pinned = upgrade ?? (await pin(conversation));
  if (pinned.type === 'pinned') adopt(conversation, pinned);
  return pinned;
}

/** Takes the definition that workers now have. A running turn adopts it at its next step. */
export async function upgrade(conversation: Conversation): Promise<{ changed: boolean }> {
  const pinned = await pin(conversation);
  if (pinned.type === 'failed') throw toFailure(pinned.problem, conversation.sealed);
  if (pinned.type === 'blocked') throw toFailure({ code: 'blocked', message: pinned.reason }, conversation.sealed);
  const changed = JSON.stringify(pinned.definition) !== JSON.stringify(conversation.definition);
  conversation.upgrade = conversation.turn ? pinned : undefined;
  if (conversation.turn) resume(conversation);
  else adopt(conversation, pinned);
  return { changed };
}

async function pin({ start: { agent, context }, uploads }: Conversation): Promise<Pinned | Blocked | Failed> {
  return uploads.take(await runActivity('claudeAgent.pin', { agent, context }, { summary: 'Load the agent' }));
}

function adopt(conversation: Conversation, { definition, mark }: Pinned): void {
  const before = conversation.definition;
  if (before && signedPrefix(before) !== signedPrefix(definition)) conversation.transcript.dropThinking();
  if (before?.request.model !== definition.request.model) conversation.contextWindow = undefined;
  conversation.transcript.restartAt(mark);
  conversation.definition = definition;
  conversation.sealed = definition.sealed;
  conversation.repin = false;
  publishStatus(conversation);
}

function signedPrefix({ request: { model, system, tools } }: Definition): string {
  return JSON.stringify([model, system, tools]);
}
