import { formatBytes, jsonBytes, MAX_QUEUED_BYTES, MAX_QUEUED_MESSAGES } from '../../protocol/limits';
import { isBlankText, wellFormed, type Content } from '../../protocol/messages';
import type { EndedTurn, Problem } from '../../protocol/public';

export interface Incoming {
  id: string;
  content: Content;
  steer?: boolean;
  /** Set for the outcome of a call in the background. */
  origin?: Exclude<EndedTurn['origin'], 'user'>;
  /** A stop came before its turn could begin. */
  stopped?: boolean;
}

export interface Queued extends Incoming {
  bytes: number;
}

/** Messages that wait for their turn. */
export class Queue {
  constructor(private readonly queue: Queued[]) {}

  get length(): number {
    return this.queue.length;
  }

  get bytes(): number {
    return this.queue.reduce((sum, message) => sum + message.bytes, 0);
  }

  get isCrowded(): boolean {
    return this.length >= MAX_QUEUED_MESSAGES / 2 || this.bytes >= MAX_QUEUED_BYTES / 2;
  }

  get first(): Readonly<Queued> | undefined {
    return this.queue[0];
  }

  get all(): readonly Readonly<Queued>[] {
    return this.queue;
  }

  has(id: string): boolean {
    return this.queue.some((message) => message.id === id);
  }

  add(message: Incoming): Problem | undefined {
    const queued = prepare(message);
    if (this.length >= MAX_QUEUED_MESSAGES || this.bytes + queued.bytes > MAX_QUEUED_BYTES) {
      const limits = `${MAX_QUEUED_MESSAGES} messages or ${formatBytes(MAX_QUEUED_BYTES)}`;
      return {
        code: 'queue_full',
        message: `The queue is full: it holds ${limits}. Send the message later, under a new id.`,
      };
    }
    this.queue.push(queued);
    return undefined;
  }

  /** An outcome has no sender who could try again. The limit on waits bounds these. */
  addOutcome(message: Incoming): void {
    this.queue.push(prepare(message));
  }

  addFirst(message: Incoming): void {
    this.queue.unshift(prepare(message));
  }

  next(): Queued | undefined {
    return this.queue.shift();
  }

  take(wanted: (message: Queued) => boolean): Queued[] {
    const taken = this.queue.filter(wanted);
    this.queue.splice(0, Infinity, ...this.queue.filter((message) => !wanted(message)));
    return taken;
  }

  stopFirst(): void {
    if (this.queue[0]) this.queue[0].stopped = true;
  }
}

function prepare({ content, ...message }: Incoming): Queued {
  const accepted = wellFormed(typeof content === 'string' ? content : content.filter((block) => !isBlankText(block)));
  return { ...message, content: accepted, bytes: jsonBytes(accepted) };
}
