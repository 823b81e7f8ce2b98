// The rewind behind an end user's edit or regeneration.
import type { AgentClient, Conversation, WaitOptions } from '../client';
import { toolsWithEffects } from './effects';
import { HttpError, ignoring } from './errors';
import { turnsFrom } from './snapshot';

/** Drops the turn and the later ones, unless Claude would then forget a call that must not run twice. */
export async function rewindUnlessRisky(
  agents: AgentClient,
  chat: Conversation,
  turnId: string,
  wait: WaitOptions,
): Promise<void> {
  for (;;) {
    const turns = await turnsFrom(chat, turnId, wait);
    const [tool] = await toolsWithEffects(agents, chat, turns, wait);
    if (tool !== undefined)
      throw new HttpError(
        409,
        `That cannot be changed, because "${tool}" may have taken effect and could run again. Send a new message instead.`,
      );
    const running = turns.find(({ status }) => status === 'running');
    if (!running) return chat.rewind(turnId, wait);

    // A running turn could make such a call between the check and the rewind. So it is ended, and checked again.
    const queued = turns.find(({ status, origin }) => status === 'queued' && origin === 'user');
    if (queued) await chat.rewind(queued.id, wait);
    await chat.turn(running.id).stop(wait);
    await chat.turn(running.id).result(wait).catch(ignoring('stopped'));
  }
}
