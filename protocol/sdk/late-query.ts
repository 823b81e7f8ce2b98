// The reader's half of the guard against a late query. `workflows/sdk/late-query.ts` is the workflow's
// half, and docs/known-issues.md describes the fault.

/** The message of a workflow task or query that the guard fails on purpose. */
export const RELOADING =
  'A query may have run this workflow ahead of its task, so it is loaded again. This is harmless.';

/** How long the history was just before a query. Our readers send it as the query's second argument. */
export interface HistoryPosition {
  runId: string;
  historyLength: number;
}

const TRIES_AT_ONE_POSITION = 3;

/**
 * Sends a query with the history's position, and repeats it if it fails. A worker fails one query in order to
 * reload a workflow that may have run ahead. A query that keeps failing while the history stands still has a real fault.
 */
export async function queryWithPosition<T>(
  locate: () => Promise<HistoryPosition>,
  query: (seen: HistoryPosition) => Promise<T>,
  known?: HistoryPosition,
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
