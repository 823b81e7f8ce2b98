// Reads all the pages of a server's tool list.
import type { Session } from './session';
import type { ListedTool } from './wire';

/**
 * Shorter than the default `missingToolGrace`. A worker whose list lacks a tool that another worker has recorded
 * therefore asks again before Claude is told that the tool is gone.
 */
const LONGEST_LIFE_MS = 30_000;

export interface Listing {
  tools: ListedTool[];
  /** On the clock of `performance.now()`. */
  expiresAt: number;
}

export async function readListing(session: Session, signal: AbortSignal): Promise<Listing> {
  const startedAt = performance.now();
  const tools: ListedTool[] = [];
  let lifeMs = LONGEST_LIFE_MS;
  const seen = new Set<string>();
  let cursor: unknown;
  do {
    const page = await session.listPage(cursor, signal);
    // A cursor is opaque, so only a page that comes again shows that the list has stopped advancing.
    const mark = JSON.stringify(page.tools.length > 0 ? page.tools.map(({ name }) => name) : { cursor });
    if (seen.has(mark)) break;
    seen.add(mark);
    tools.push(...page.tools);
    if (typeof page.ttlMs === 'number') lifeMs = Math.min(lifeMs, page.ttlMs);
    cursor = page.nextCursor;
  } while (typeof cursor === 'string' || typeof cursor === 'number');
  return { tools, expiresAt: startedAt + lifeMs };
}
