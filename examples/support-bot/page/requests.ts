// The page's own requests, which are all but those of `useChat`.
import { useEffect, useEffectEvent, useState } from 'react';

const POLL_MS = 1500;
const SIGNED_OUT = 'You are not signed in. Open one of the links that the server printed when it last started.';

/** A GET, or a POST if there is a body. Its errors are sentences for the user. */
export async function request<T>(path: string, body?: object, signal?: AbortSignal): Promise<T | undefined> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`/api${path}`, { ...post, signal }).catch(() => undefined);
  if (!response) throw new Error('The shop cannot be reached right now.');
  if (!response.ok) throw new Error(response.status === 401 ? SIGNED_OUT : await response.text());
  return response.status === 204 ? undefined : ((await response.json()) as T);
}

/** Reads `path` again and again, while there is one and the tab is visible. Returns why the latest read failed. */
export function usePoll<T>(path: string | undefined, onData: (data: T) => void): string | undefined {
  const [problem, setProblem] = useState<string>();
  const take = useEffectEvent(onData);
  useEffect(() => {
    const ended = new AbortController();
    async function poll(): Promise<void> {
      if (!path || ended.signal.aborted) return;
      const data = document.hidden
        ? undefined
        : await request<T>(path, undefined, ended.signal).catch((error: Error) => error);
      if (ended.signal.aborted) return;
      if (data) setProblem(data instanceof Error ? data.message : undefined);
      if (data && !(data instanceof Error)) take(data);
      setTimeout(() => void poll(), POLL_MS);
    }
    void poll();
    return () => ended.abort();
  }, [path]);
  return path && problem;
}
