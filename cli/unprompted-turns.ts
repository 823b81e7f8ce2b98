// The turns that nobody at this terminal asked for: a wake-up, or the outcome of a call in the background.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConversationState, Turn } from '../client';
import { isWorking } from '../client/conversation-workflow';
import type { Target } from './target';

const CHECK_MS = 1000;
const SETTLE_MS = 100;

export class UnpromptedTurns {
  private readonly shown = new Set<string>();
  /** The turn that an outcome starts has its call's id. The state names only the latest turn, so two could hide one. */
  private readonly expected = new Set<string>();

  constructor(private readonly target: Target) {}

  /** Whether a call waited in the background when we last looked. */
  get areExpected(): boolean {
    return this.expected.size > 0;
  }

  markShown(turnId: string): void {
    this.shown.add(turnId);
    this.expected.delete(turnId);
  }

  /** The next turn that has not been shown, if there is one now. */
  async find(): Promise<Turn | undefined> {
    const { waiting, turnId } = await this.settledState();
    const ended = [...this.expected].find((id) => !waiting.some((call) => call.id === id));
    for (const { id, background } of waiting) if (background) this.expected.add(id);
    const id = ended ?? turnId;
    return id === undefined || this.shown.has(id) ? undefined : this.target.conversation.turn(id);
  }

  /** Waits for such a turn, and returns nothing once `other` has settled. It asks Temporal only while one can come. */
  async before(other: Promise<unknown>): Promise<Turn | undefined> {
    const interrupted = other.then(() => true);
    while (this.areExpected && !(await Promise.race([interrupted, sleep(CHECK_MS, false)]))) {
      const turn = await this.find();
      if (turn) return turn;
    }
    return undefined;
  }

  /** A stored answer is checked in an activity, and until that is over its call still seems to wait. */
  private async settledState(): Promise<ConversationState> {
    const { conversation, session, id } = this.target;
    for (; ; await sleep(SETTLE_MS)) {
      const state = await conversation.state();
      if (state.status !== 'waiting' || state.waiting.some(({ background }) => !background)) return state;
      if (!isWorking(await session.client.workflow.getHandle(id).describe())) return conversation.state();
    }
  }
}
