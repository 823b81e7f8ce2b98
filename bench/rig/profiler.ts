// CPU profiles of this process's JavaScript threads. Temporal runs workflow code in a thread of its own.
import type { Profiler } from 'node:inspector';
import { Session } from 'node:inspector/promises';

export type Profiles = Record<string, Profiler.Profile>;

type Post = (method: string) => Promise<unknown>;

/** Returns the function that stops them. */
export async function startProfiles(): Promise<() => Promise<Profiles>> {
  const session = new Session();
  session.connect();
  const threads = new Map<string, Post>([['main', (method) => session.post(method)]]);
  const waiting: ((result: unknown) => void)[] = [];
  session.on('NodeWorker.attachedToWorker', ({ params: { sessionId } }) => {
    threads.set(`workflows-${threads.size}`, (method) => {
      return new Promise((resolve, reject) => {
        const message = JSON.stringify({ id: waiting.push(resolve) - 1, method });
        session.post('NodeWorker.sendMessageToWorker', { sessionId, message }).catch(reject);
      });
    });
  });
  session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
    const { id, result } = JSON.parse(params.message) as { id?: number; result?: unknown };
    if (id !== undefined) waiting[id]?.(result);
  });
  await session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  for (const post of threads.values()) {
    await post('Profiler.enable');
    await post('Profiler.start');
  }

  return async () => {
    const profiles: Profiles = {};
    for (const [name, post] of threads) {
      profiles[name] = ((await post('Profiler.stop')) as Profiler.StopReturnType).profile;
    }
    session.disconnect();
    return profiles;
  };
}
