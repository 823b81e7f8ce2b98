import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOOPBACK = '127.0.0.1';

// A server that was just killed keeps its port for a moment.
const RELEASE_WAIT_MS = 500;
// Windows takes seconds to say that nothing listens.
const ANSWER_WAIT_MS = 250;

/** `preferred` if it is free, otherwise any free port. */
export async function freePort(preferred = 0): Promise<number> {
  return tryPort(preferred).catch(() => tryPort(0));
}

/** `port`, or an error that says why `purpose` cannot have it. */
export async function requirePort(port: number, purpose: string): Promise<number> {
  if (!Number.isInteger(port) || port < 1 || port > 65_535) {
    throw new Error(`${port} is not a port. Give ${purpose} a whole number from 1 to 65535.`);
  }
  const deadline = performance.now() + RELEASE_WAIT_MS;
  for (;;) {
    try {
      return await tryPort(port);
    } catch (cause) {
      const { code } = cause as NodeJS.ErrnoException;
      if (code !== 'EADDRINUSE') {
        throw new Error(`Port ${port} cannot be opened (${code}). Choose another port for ${purpose}.`, { cause });
      }
      if (performance.now() > deadline) {
        throw new Error(`Port ${port} is in use. Stop the program that has it, or choose another port for ${purpose}.`);
      }
      await sleep(25);
    }
  }
}

/** Whether a server on this machine takes connections on the port. */
export function answers(port: number, host = LOOPBACK): Promise<boolean> {
  const socket = connect({ port, host, signal: AbortSignal.timeout(ANSWER_WAIT_MS) }).on('error', () => {});
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function tryPort(wanted: number): Promise<number> {
  const listener = createServer((socket) => socket.destroy()).listen(wanted, LOOPBACK);
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  // macOS and Windows allow that bind beside a server on 0.0.0.0, such as Docker's, and every system allows it beside
  // one on ::1. We would then take connections that were meant for that server.
  if (wanted !== 0 && (await Promise.all([answers(port), answers(port, '::1')])).includes(true))
    throw Object.assign(new Error(`Port ${port} answers.`), { code: 'EADDRINUSE' });
  return port;
}
