import { startDevServer, type DevServer } from '../dev-server/dev-server';
import { startHarness, type Harness, type HarnessOptions } from './harness';

/**
 * Returns a `startHarness` whose harnesses share one Temporal server. Pass your test runner's `afterAll`, which then
 * closes those that are still open, and stops the server.
 */
export function shareServer(
  afterAll: (cleanUp: () => Promise<void>) => unknown,
): (options: Omit<HarnessOptions, 'address'>) => Promise<Harness> {
  if (typeof afterAll !== 'function')
    throw new Error("shareServer takes your test runner's hook for the end of a file, as in shareServer(afterAll).");
  let server: Promise<DevServer> | undefined;
  const harnesses: Promise<Harness>[] = [];
  afterAll(async () => {
    // A harness or a server that failed to start has already failed its test.
    await Promise.allSettled(harnesses.splice(0).map(async (harness) => (await harness).close()));
    await (await server?.catch(() => undefined))?.stop();
    server = undefined;
  });
  return (options) => {
    const harness = (server ??= startDevServer({})).then(({ address }) => startHarness({ ...options, address }));
    harnesses.push(harness);
    return harness;
  };
}
