import { createContext, use, useEffect, useRef, useState, useSyncExternalStore } from 'react';
import { call, toFailure, type Failure, type Input, type Name, type Output } from './server';

export const About = createContext<Output<'about'> | undefined>(undefined);

export function useAbout(): Output<'about'> {
  return use(About) as Output<'about'>;
}

export interface Loaded<T> {
  data?: T;
  failure?: Failure;
}

/** Temporal cannot push a list, so we ask: often while things change or the user is active, and seldom otherwise. */
const POLL_MS = { shortest: 1500, longest: 15_000 };
const REFRESH = 'refresh';
let activeAt = performance.now();
for (const type of ['pointerdown', 'keydown', 'focus', REFRESH])
  addEventListener(type, () => (activeAt = performance.now()));

/** Has every polled call made again now. */
export function refresh(): void {
  dispatchEvent(new Event(REFRESH));
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}

/** A hidden tab asks nothing, and holds none of the six connections that a browser allows. */
export function useIsVisible(): boolean {
  return useSyncExternalStore(onVisibilityChange, () => !document.hidden);
}

/** Resolves after `ms`, or sooner at a refresh, when the window gets the focus, or when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const over = new AbortController();
    const end = (): void => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = setTimeout(end, ms);
    for (const type of [REFRESH, 'focus']) addEventListener(type, end, { signal: over.signal });
    signal.addEventListener('abort', end, { signal: over.signal });
  });
}

/** Makes the call, and again when `version` changes. With `poll` it keeps the answer fresh. */
export function useCall<N extends Name>(
  name: N,
  input: Input<N>,
  { poll = false, version = '' }: { poll?: boolean; version?: unknown } = {},
): Loaded<Output<N>> & { isCurrent: boolean } {
  const key = JSON.stringify(input);
  const isPaused = !useIsVisible() && poll;
  const [loaded, setLoaded] = useState<Loaded<Output<N>> & { key?: string }>({});
  useEffect(() => {
    if (isPaused) return undefined;
    const left = new AbortController();
    const { signal } = left;
    const ask = async (): Promise<void> => {
      for (let changedAt = 0, latest = ''; !signal.aborted;) {
        const began = performance.now();
        const answer: Loaded<Output<N>> = await call(name, JSON.parse(key) as Input<N>, signal).then(
          (data) => ({ data }),
          (error: unknown) => ({ failure: toFailure(error) }),
        );
        if (signal.aborted) return;
        const text = poll ? JSON.stringify(answer) : 'once';
        if (text !== latest) {
          [latest, changedAt] = [text, performance.now()];
          setLoaded((before) => ({ key, data: before.key === key ? before.data : undefined, ...answer }));
        }
        if (!poll) return;
        const quietMs = performance.now() - Math.max(changedAt, activeAt);
        // A slow list is asked for less often.
        const wanted = Math.max(quietMs / 8, 4 * (performance.now() - began), POLL_MS.shortest);
        await pause(Math.min(wanted, POLL_MS.longest), signal);
      }
    };
    void ask();
    return () => left.abort();
  }, [name, key, poll, isPaused, version]);
  return { data: loaded.data, failure: loaded.failure, isCurrent: loaded.key === key };
}

export interface Action {
  isBusy: boolean;
  /** It has been busy for long enough that the user should be told. */
  isSlow?: boolean;
  failure?: Failure;
  /** Does nothing while earlier work is under way. `signal` aborts when the component goes. */
  run(this: void, work: (signal: AbortSignal) => Promise<unknown>): void;
}

const SLOW_MS = 2000;

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  const running = useRef<AbortController>(undefined);
  useEffect(() => () => running.current?.abort(), []);
  const run: Action['run'] = (work) => {
    if (running.current) return;
    running.current = new AbortController();
    setState({ isBusy: true });
    const slow = setTimeout(() => setState({ isBusy: true, isSlow: true }), SLOW_MS);
    void work(running.current.signal)
      .then(() => undefined, toFailure)
      .then((failure) => {
        clearTimeout(slow);
        running.current = undefined;
        setState({ isBusy: false, failure });
        refresh();
      });
  };
  return { ...state, run };
}

export function useNow(everyMs: number): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · durable-claude`;
  }, [title]);
}
