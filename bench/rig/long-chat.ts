// A conversation of thousands of turns, with a worker of its own. Real turns would take too long, so most are imported.
import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { AgentClient, type Conversation, type Message, type TurnRecord } from 'durable-claude/client';
import { OURS, oursOf } from '../contenders';
import type { Worker } from '../contenders/contender';
import type { Settings } from '../contenders/settings';
import { ANSWER, checkAnswer, promptOf, type Task } from '../task';
import { startMeter, type Meter } from './meter';
import { meteredStore, type MeteredStore } from './metered-store';
import type { Rig, Temporal } from './rig';
import { scratch } from './scratch';

export interface Shape extends Pick<Settings, 'contextWindow' | 'rollover'> {
  turns: number;
  /** How many of those, at least, are not imported. */
  realTurns: number;
  hasStore: boolean;
}

const BYTES = { importedMessage: 200, importedReply: 300, realMessage: 2000 };

/** The worker and the client share the meter, since either may be the one that reads old turns. */
interface Parts {
  rig: Rig;
  task: Task;
  meter: Meter;
  client: Client;
  settings: Partial<Settings>;
  metered?: MeteredStore;
}

export class LongChat {
  /** How many it has now. */
  turns: number;
  private sender: Conversation;

  private constructor(
    private readonly parts: Parts,
    private readonly imported: number,
    public worker: Worker,
  ) {
    this.turns = imported;
    const messages = Array.from({ length: imported }, (_, index): Message[] => [
      { role: 'user', content: this.messageOf(index + 1) },
      { role: 'assistant', content: this.replyOf(index + 1) },
    ]).flat();
    this.sender = this.newClient().conversation('bench', { id: parts.task.id, messages });
  }

  /** The conversation itself begins with `grow`. */
  static async prepare(rig: Rig, { port }: Temporal, { turns, realTurns, hasStore, ...own }: Shape): Promise<LongChat> {
    const meter = await startMeter(port);
    rig.defer(() => meter.close());
    const storeFolder = hasStore ? mkdtempSync(join(scratch(), 'store-')) : undefined;
    const settings = { ...own, storeFolder, address: meter.address, taskQueue: randomUUID(), uncompressed: true };
    const parts: Parts = {
      rig,
      meter,
      settings,
      task: await rig.task({ steps: 0, bytes: 0, contextWindow: own.contextWindow }),
      client: await rig.connect(meter.address),
      metered: storeFolder === undefined ? undefined : await meteredStore(storeFolder),
    };
    return new LongChat(parts, turns - realTurns, await rig.startWorker(OURS, settings));
  }

  /** Goes on until it has that many turns, and a compaction and a later rollover have left the import behind. */
  async grow(turns: number): Promise<void> {
    const { rig, task, client } = this.parts;
    const runId = async (): Promise<string> => (await client.workflow.getHandle(task.id).describe()).runId;
    await rig.measure(`importing ${this.imported} turns`, this.worker, () => this.talk());
    // A handle that holds the import could make each later message cost more.
    this.sender = this.newClient().conversation('bench', { id: task.id });
    if ((await rig.mock.call('progress', task.id)).summaries === 0) throw new Error('The import was not compacted.');
    const compactedIn = await runId();
    await rig.measure(`growing to ${turns} turns`, this.worker, async () => {
      while (this.turns < turns || (await runId()) === compactedIn) await this.talk();
    });
  }

  /** The new one has never held the import. Its first turn waits for the old one in vain, and loads the workflow. */
  async replaceWorker(): Promise<void> {
    await this.worker.process.kill();
    this.worker = await this.parts.rig.startWorker(OURS, this.parts.settings);
    await this.talk();
  }

  async talk(): Promise<void> {
    const turn = await this.sender.send(this.messageOf(++this.turns));
    checkAnswer(this.parts.task, (await turn.result()).text);
  }

  /** Reads on a new client, which has cached nothing. Throws unless it gets the right turns, word for word. */
  async read(which: 'first' | 'latest', limit: number): Promise<{ seconds: number; bytes: number }> {
    const { rig, task, meter } = this.parts;
    const chat = this.newClient().get(task.id);
    const options = which === 'first' ? { limit, before: `imported-${limit + 1}` } : { limit };
    const before = await this.storeBytes();
    const name = `the ${which} ${limit} of ${this.turns} turns`;
    const { fromServer, value } = await meter.during(() => rig.measure(name, this.worker, () => chat.turns(options)));
    this.check(value.value, which === 'first' ? 1 : this.turns - limit + 1, limit);
    const fromStore = (await this.storeBytes()) - before;
    console.error(`    ${fromServer} bytes from Temporal, and ${fromStore} from the store`);
    return { seconds: value.seconds, bytes: fromServer + fromStore };
  }

  private check(turns: TurnRecord[], from: number, count: number): void {
    if (turns.length !== count) throw new Error(`${turns.length} turns were read, and not ${count}.`);
    for (const [index, { message, steps }] of turns.entries()) {
      const number = from + index;
      if (message !== this.messageOf(number) || steps.map(({ text }) => text).join('') !== this.replyOf(number))
        throw new Error(`Turn ${number} of ${this.turns} was not read as it was written.`);
    }
  }

  private newClient(): AgentClient {
    const { client, settings, metered } = this.parts;
    return new AgentClient({ client, taskQueue: settings.taskQueue, store: metered?.store });
  }

  private async storeBytes(): Promise<number> {
    return (this.parts.metered?.bytesRead() ?? 0) + (await oursOf(this.worker).call('storeBytes'));
  }

  /** The mock must find its task in each request. A summary repeats it, so of the imported only the first needs it. */
  private messageOf(number: number): string {
    const isReal = number > this.imported;
    const words = wordsOf(`Message ${number}`, isReal ? BYTES.realMessage : BYTES.importedMessage);
    return isReal || number === 1 ? promptOf(this.parts.task) + words : words;
  }

  private replyOf(number: number): string {
    return number > this.imported ? ANSWER : wordsOf(`Reply ${number}`, BYTES.importedReply);
  }
}

/** No two are alike, so that neither compression nor sharing makes them smaller. */
function wordsOf(label: string, bytes: number): string {
  return `${label}: `.padEnd(bytes, createHash('shake256', { outputLength: bytes }).update(label).digest('base64'));
}
