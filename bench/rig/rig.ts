// The processes of one section: a Temporal server, the mock, the workers and, if need be, PostgreSQL.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Client, Connection, TerminatedFailure } from '@temporalio/client';
import { startDevServer } from '../../dev-server/dev-server';
import { freePort } from '../../dev-server/ports';
import type { Contender, Worker } from '../contenders/contender';
import type { Settings, WorkerCalls } from '../contenders/settings';
import { printProfiles } from '../report/profile';
import { checkAnswer, type Task } from '../task';
import { Child } from './child';
import type { MockCalls } from './mock';
import { startPostgres, type Postgres } from './postgres';
import { isolatedEnvironment, scratch } from './scratch';
import { serverCpuSeconds } from './server-cpu';
import { withinMinutes } from './time-limit';

/** Temporal retries a failing workflow task for ever, so a broken worker would otherwise hang in silence. */
const WARM_UP_MINUTES = 2;

export interface Measured<T> {
  value: T;
  seconds: number;
  peakBytes: number;
  cpu: Record<'server' | 'worker' | 'mock' | 'client', number>;
}

interface Options {
  profile: boolean;
  warmUpSteps: number;
}

export interface Temporal {
  address: string;
  port: number;
  pid: number;
  metricsPort: number;
  client: Client;
}

export class Rig {
  readonly mock = new Child<MockCalls>(join(__dirname, 'mock.ts'), isolatedEnvironment());
  /** The servers that were used, with their versions. */
  readonly servers = new Set<string>();
  private readonly cleanUps: (() => unknown)[] = [];
  private readonly mockUrl = this.mock.call('listen');
  private temporal?: Temporal;
  private postgres?: Postgres;

  constructor(private readonly options: Options) {}

  /** Stops every worker and server, and starts a new Temporal server with these settings on top of the usual ones. */
  async restart(dynamicConfig?: Record<string, unknown>): Promise<Temporal> {
    await this.cleanUp();
    return (this.temporal = await this.startTemporal(dynamicConfig));
  }

  /** Runs at the next restart, or when the section ends. */
  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  /** A client that lasts until the next restart. */
  async connect(address: string): Promise<Client> {
    const connection = await Connection.connect({ address });
    this.cleanUps.push(() => connection.close());
    return new Client({ connection });
  }

  /** A worker that has loaded its code, and takes no work until it is told to serve. */
  async loadWorker(contender: Contender, own: Partial<Settings> = {}): Promise<Worker> {
    const { address, client } = (this.temporal ??= await this.startTemporal());
    if (contender.store === 'postgres') this.postgres ??= await this.startPostgres();
    const settings: Settings = {
      address,
      databaseUrl: this.postgres?.url,
      claude: { baseURL: await this.mockUrl, apiKey: 'made-up-key' },
      taskQueue: randomUUID(),
      bundle: join(scratch(), `${basename(contender.file)}.bundle.js`),
      ...contender.settings,
      ...own,
    };
    await prepare(contender, settings);
    const process = new Child<WorkerCalls>(contender.file, isolatedEnvironment());
    this.cleanUps.push(() => process.kill());
    await process.call('load', settings);
    return { contender, settings, process, client };
  }

  /** A worker that is serving, and has warmed up. */
  async startWorker(contender: Contender, own?: Partial<Settings>): Promise<Worker> {
    const worker = await this.loadWorker(contender, own);
    await worker.process.call('serve');
    const warmUp = this.finish(worker, await this.task({ steps: this.options.warmUpSteps, bytes: 2000 }));
    await withinMinutes(WARM_UP_MINUTES, `The warm-up of ${contender.name}`, warmUp);
    return worker;
  }

  async task(shape: Omit<Task, 'id'>): Promise<Task> {
    const task = { id: randomUUID(), ...shape };
    await this.mock.call('expect', task);
    return task;
  }

  /** Runs the task, and throws unless it ends with the mock's answer. */
  async finish(worker: Worker, task: Task, how = worker.contender.run): Promise<void> {
    checkAnswer(task, await how(worker, task));
  }

  /** How many steps were done before the task ended, or Temporal terminated it. */
  async survive(worker: Worker, task: Task): Promise<number> {
    try {
      await this.finish(worker, task);
      return task.steps;
    } catch (error) {
      if (!((error as Error).cause instanceof TerminatedFailure)) throw error;
      return (await this.mock.call('progress', task.id)).arrivals.length - 1;
    }
  }

  async measure<T>(name: string, worker: Worker, work: () => Promise<T>): Promise<Measured<T>> {
    const { contender } = worker;
    const profiled = this.options.profile && contender.isOurs;
    if (profiled) await worker.process.call('startProfiles');
    const before = await this.usage(worker);
    const started = performance.now();
    const value = await work();
    const seconds = (performance.now() - started) / 1000;
    const { peakBytes, cpu } = await this.usage(worker);
    const parts = Object.keys(cpu) as (keyof typeof cpu)[];
    for (const part of parts) cpu[part] -= before.cpu[part];

    const used = parts.map((part) => `${part} ${cpu[part].toFixed(2)}`).join(', ');
    console.error(`  ${name}, ${contender.name}: ${seconds.toFixed(2)} s (CPU seconds: ${used})`);
    if (profiled) printProfiles(`${name} ${contender.name}`, (await worker.process.call('stopProfiles')) ?? {});
    return { value, seconds, peakBytes, cpu };
  }

  async close(): Promise<void> {
    await this.cleanUp();
    await this.mock.kill();
  }

  private async cleanUp(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    this.temporal = this.postgres = undefined;
  }

  private async usage(worker: Worker): Promise<Pick<Measured<never>, 'peakBytes' | 'cpu'>> {
    const { cpuSeconds, peakBytes } = await worker.process.call('usage');
    const { user, system } = process.cpuUsage();
    const server = serverCpuSeconds(this[worker.contender.store]!.pid);
    const mock = (await this.mock.call('usage')).cpuSeconds;
    return { peakBytes, cpu: { server, worker: cpuSeconds, mock, client: (user + system) / 1e6 } };
  }

  private async startTemporal(dynamicConfig?: Record<string, unknown>): Promise<Temporal> {
    const folder = mkdtempSync(join(scratch(), 'temporal-'));
    this.cleanUps.push(() => rmSync(folder, { recursive: true }));
    const metricsPort = await freePort();
    const server = await startDevServer({ dbFile: join(folder, 'temporal.db'), metricsPort, dynamicConfig });
    this.cleanUps.push(() => server.stop());
    const client = await this.connect(server.address);
    this.servers.add(`Temporal ${(await client.workflowService.getSystemInfo({})).serverVersion}`);
    return { ...server, metricsPort, client };
  }

  private async startPostgres(): Promise<Postgres> {
    const postgres = await startPostgres();
    this.cleanUps.push(() => postgres.stop());
    this.servers.add(`PostgreSQL ${postgres.version}`);
    return postgres;
  }
}

const prepared = new Set<string>();

/** Compiles and bundles in a process that is thrown away, so that no worker's memory includes a compiler. */
async function prepare({ file }: Contender, settings: Settings): Promise<void> {
  if (prepared.has(file)) return;
  const child = new Child<WorkerCalls>(file, isolatedEnvironment());
  await child.call('prepare', settings).finally(() => child.kill());
  prepared.add(file);
}
