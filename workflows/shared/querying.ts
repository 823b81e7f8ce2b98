import type { Position } from '../protocol';

const TRIES = 5;

/**
 * Makes a query with the history's position, and again if it fails. A worker whose copy of the
 * workflow is wrong drops it and fails one query (see `run-ahead.ts`). A real fault fails them all.
 */
export async function queryWithPosition<T>(
  locate: () => Promise<Position>,
  query: (seen: Position) => Promise<T>,
  known?: Position,
): Promise<T> {
  for (let tries = 1; ; tries++) {
    const { runId, historyLength } = (tries === 1 && known) || (await locate());
    try {
      return await query({ runId, historyLength });
    } catch (error) {
      // Temporal's client gives that name to every query that a worker fails.
      if (tries === TRIES || (error as Error | undefined)?.name !== 'QueryNotRegisteredError') throw error;
    }
  }
}
