import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { localChannel } from '../channels/local';
import { AgentClient } from '../client';
import { WITHOUT_SDK_RETRIES } from '../client/sdk/retry-after-close';
import { createAgentWorker, type AgentWorkerOptions } from '../worker';
import { quietRuntime } from '../worker/quiet-runtime';
import { startDevServer } from '../dev-server/dev-server';
import { bypassProxyFor } from '../dev-server/proxy';
import { startFakeClaude, type FakeClaude, type Script } from './fake-claude';

interface HarnessOptions extends Omit<AgentWorkerOptions, 'anthropic' | 'connection'> {
  /** What Claude answers. `claude.play` replaces it. */
  script?: Script;
  /** A Temporal server to share. Default: a dev server of its own, in memory. */
  address?: string;
}

export interface Harness extends AsyncDisposable {
  agents: AgentClient;
  claude: FakeClaude;
  client: Client;
  taskQueue: string;
  close(this: void): Promise<void>;
}

/** Real Temporal, a real worker with your agents and tools, and a fake Claude. It needs no key. */
export async function startHarness({ script, address, ...options }: HarnessOptions): Promise<Harness> {
  const cleanUps: (() => Promise<void>)[] = [];
  const close = async (): Promise<void> => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    quietRuntime('ERROR');
    if (address === undefined) {
      const server = await startDevServer({});
      cleanUps.push(() => server.stop());
      address = server.address;
    }
    const claude = await startFakeClaude({ script });
    cleanUps.push(() => claude.close());
    const connection = await NativeConnection.connect({ address });
    cleanUps.push(() => connection.close());
    const clientConnection = await Connection.connect({ address, ...WITHOUT_SDK_RETRIES, ...bypassProxyFor(address) });
    cleanUps.push(() => clientConnection.close());

    const { taskQueue = `test-${randomUUID()}`, namespace, dataConverter, searchAttributes } = options;
    const { channel = localChannel() } = options;
    const worker = await createAgentWorker({
      shutdownGraceTime: 0,
      // For readers that a test makes itself, with no channel.
      heartbeatInterval: '100ms',
      ...options,
      channel,
      taskQueue,
      connection,
      anthropic: claude.client(),
    });
    const running = worker.run();
    cleanUps.push(() => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return running;
    });

    const client = new Client({ connection: clientConnection, namespace, dataConverter });
    const agents = new AgentClient({ client, taskQueue, searchAttributes, channel });
    return { agents, claude, client, taskQueue, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}
