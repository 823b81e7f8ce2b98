import type { Position } from '../protocol';

const TRIES_AT_ONE_POSITION = 3;

/**
 * Makes a query with the history's position, and again if it fails. A worker whose copy of the workflow
 * may be wrong drops it and fails one query (see `run-ahead.ts`). A real fault fails while the history stands still.
 */
export async function queryWithPosition<T>(
  locate: () => Promise<Position>,
  query: (seen: Position) => Promise<T>,
  known?: Position,
): Promise<T> {
  let { runId, historyLength } = known ?? (await locate());
  for (let tries = 1; ;) {
    try {
      return await query({ runId, historyLength });
    } catch (error) {
      // Temporal's client gives that name to every query that a worker fails.
      if ((error as Error | undefined)?.name !== 'QueryNotRegisteredError') throw error;
      const now = await locate();
      tries = now.runId === runId && now.historyLength === historyLength ? tries + 1 : 1;
      if (tries > TRIES_AT_ONE_POSITION) throw error;
      ({ runId, historyLength } = now);
    }
  }
}
