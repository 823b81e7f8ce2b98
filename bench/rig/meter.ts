// A TCP relay on loopback that counts the bytes between a Temporal server and its workers or clients.
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { LOOPBACK } from '../../dev-server/ports';

export type Traffic = Record<'fromServer' | 'toServer', number>;

export interface Meter {
  /** What a worker or a client connects to, in place of the server. */
  address: string;
  during<T>(work: () => Promise<T>): Promise<Traffic & { value: T }>;
  close(): void;
}

export async function startMeter(serverPort: number): Promise<Meter> {
  const moved: Traffic = { fromServer: 0, toServer: 0 };
  function relay(from: Socket, to: Socket, direction: keyof Traffic): void {
    from.on('data', (chunk: Buffer) => (moved[direction] += chunk.length));
    from.on('error', () => to.destroy()).pipe(to);
  }
  const listener = createServer({ noDelay: true }, (worker) => {
    const server = connect({ host: LOOPBACK, port: serverPort, noDelay: true });
    relay(worker, server, 'toServer');
    relay(server, worker, 'fromServer');
  });
  await once(listener.listen(0, LOOPBACK), 'listening');
  return {
    address: `${LOOPBACK}:${(listener.address() as AddressInfo).port}`,
    async during(work) {
      const before = { ...moved };
      const value = await work();
      return { value, fromServer: moved.fromServer - before.fromServer, toServer: moved.toServer - before.toServer };
    },
    close: () => void listener.close(),
  };
}
