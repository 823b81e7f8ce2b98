import type { WaitRequest } from '../../protocol/internal/waits';
import type { BlockedTurn } from './saved-state';

interface SubAgent {
  /** Gets a verdict on one of the sub-agent's calls, and sends it down. */
  escalate(request: WaitRequest): void;
  blocked?: Pick<BlockedTurn, 'reason' | 'since'>;
}

/** The running sub-agents, by workflow id. None runs across a rollover. */
export class SubAgents {
  private readonly running = new Map<string, SubAgent>();

  constructor(private readonly statusChanged: () => void) {}

  get(id: string): Readonly<SubAgent> | undefined {
    return this.running.get(id);
  }

  /** Why the first of the blocked ones is blocked. */
  get blocked(): SubAgent['blocked'] {
    return [...this.running.values()].find(({ blocked }) => blocked)?.blocked;
  }

  get blockedIds(): string[] {
    return [...this.running].flatMap(([id, { blocked }]) => (blocked ? [id] : []));
  }

  add(id: string, escalate: SubAgent['escalate']): void {
    this.running.set(id, { escalate });
  }

  /** Without a reason, it is no longer blocked. */
  setBlocked(id: string, reason: string | undefined): void {
    const subAgent = this.running.get(id);
    if (subAgent) subAgent.blocked = reason === undefined ? undefined : { reason, since: Date.now() };
    this.statusChanged();
  }

  unblockAll(): void {
    for (const subAgent of this.running.values()) subAgent.blocked = undefined;
  }

  remove(id: string): void {
    this.running.delete(id);
    this.statusChanged();
  }
}
