import type { Interface } from 'node:readline/promises';
import { AgentError, type Turn } from '../client';
import { offerApproval } from './approvals';
import { exitBySignal, onSignal } from './lifetime';
import { resumeCommand } from './serving';
import type { Target } from './target';
import { breakLine, note } from './terminal/output';
import { Progress, type Style } from './terminal/progress';

export interface Following {
  style: Style;
  /** An onlooker is asked nothing, and waits through a block. */
  onlooker?: boolean;
  /** The keyboard, if the command already reads it. */
  keyboard?: Interface;
}

/** Shows a turn from its start to its answer. Throws if it fails or is blocked. */
export async function follow(target: Target, turn: Turn, following: Following): Promise<void> {
  const progress = new Progress(following.style);
  try {
    for await (const event of turn.events()) {
      if (event.type === 'blocked' && !following.onlooker) await throwIfBlocked(target);
      else progress.show(event);
      if (event.type === 'approval') await offerApproval(target, event, following);
    }
    progress.finish(target.id, await turn.result());
  } catch (error) {
    if (error instanceof AgentError) progress.fail(target.id, error);
    throw error;
  }
}

export function leaveResumableOnSignal(target: Target): void {
  onSignal((signal) => {
    breakLine();
    note(`Interrupted. Nothing is lost. To go on: ${resumeCommand(target)}`);
    exitBySignal(signal);
  });
}

// Events replay from the turn's start, so this one may be about a block that is over.
async function throwIfBlocked(target: Target): Promise<void> {
  const { blocked } = await target.conversation.state();
  if (!blocked) return;
  const message = `Blocked: ${blocked.reason.replace(/\.$/, '')}. Fix that, then run: ${resumeCommand(target)}`;
  throw new AgentError({ code: 'blocked', message });
}
