// One page of the list. Temporal's list says why a conversation waits, so only those that run cost a request each.
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { ConversationState, ConversationSummary } from '../client';
import { STATUSES } from '../protocol/public';
import type { ConsoleOptions } from './options';

export const Filter = z.strictObject({
  status: z.enum(STATUSES).optional(),
  agent: z.string().optional(),
  owner: z.string().optional(),
});
export type Filter = z.output<typeof Filter>;

type Retries = NonNullable<ConversationState['retrying']>;
export type Row = Omit<ConversationSummary, 'startedAt' | 'closedAt'> & { startedAt: string; retrying?: Retries };

const PAGE_ROWS = 50;
const RETRIES_FRESH_MS = 10_000;
export const LIST_TIMEOUT = '8s';

export class Listing {
  private readonly retries = new LRUCache<string, Retries>({
    max: 1000,
    ttl: RETRIES_FRESH_MS,
    // A row is still worth showing without this.
    fetchMethod: (id) =>
      this.options.agents
        .get(id)
        .retrying({ timeout: '2s' })
        .catch(() => []),
  });

  constructor(private readonly options: ConsoleOptions) {}

  async page(filter: Filter, cursor: string | undefined): Promise<{ rows: Row[]; next?: string }> {
    const { agents, everyTaskQueue } = this.options;
    const found = await agents.list({ ...filter, cursor, everyTaskQueue, limit: PAGE_ROWS + 1, timeout: LIST_TIMEOUT });
    const rows = found.slice(0, PAGE_ROWS).map(async ({ startedAt, closedAt: _closedAt, ...row }) => ({
      ...row,
      startedAt: startedAt.toISOString(),
      retrying: row.status === 'running' ? await this.retries.fetch(row.id) : undefined,
    }));
    return { rows: await Promise.all(rows), next: found[PAGE_ROWS] && found[PAGE_ROWS - 1]?.cursor };
  }
}
