// Node's `fetch` gives up after 300 seconds without headers, or between two parts of a body, and has no option for it.
// Delete this file once `fetch` takes these limits.
import type { Dispatcher } from 'undici';

/**
 * For a request whose caller has a deadline of its own. It goes through the process's dispatcher, so a proxy that the
 * application has set still applies.
 */
export async function dispatcherWithoutTimeLimits(given: unknown): Promise<Pick<Dispatcher, 'dispatch'>> {
  const { getGlobalDispatcher } = await import('undici');
  const inner = (given as Dispatcher | undefined) ?? getGlobalDispatcher();
  return { dispatch: (request, handler) => inner.dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler) };
}

export async function fetchWithoutTimeLimits(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  return fetch(url, { ...init, dispatcher: await dispatcherWithoutTimeLimits(init?.dispatcher) } as RequestInit);
}
