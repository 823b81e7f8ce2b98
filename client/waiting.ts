// Deadlines, aborts, and retries while the server is unavailable.
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError } from '@temporalio/client';
import { msToNumber, type Duration } from '@temporalio/common';
import { AgentError } from '../protocol/agent-error';
import { controllerForSerialRequests } from './sdk/abort-listener-leak';

export interface WaitOptions {
  /** Ends the wait with an `AgentError` of code `timeout`. The conversation goes on. */
  timeout?: Duration;
  signal?: AbortSignal;
}

/** For calls that are quick whenever a server and a worker are running. */
export const REQUEST_TIMEOUT: Duration = '30s';

const RETRY_MS = 200;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** gRPC's codes for cancelled, unknown, deadline, exhausted, precondition (no worker), aborted, internal and unavailable. */
const TRANSIENT_CODES = new Set<number>([1, 2, 4, 8, 9, 10, 13, 14]);

/** Throw this inside `Deadline.retry` to have the call made again. */
export class TryAgain extends Error {}

export class Deadline {
  readonly signal: AbortSignal;
  private readonly controller = new AbortController();
  private timer?: NodeJS.Timeout;
  private lastError?: string;
  private readonly forwardAbort = (): void => this.controller.abort(this.options.signal?.reason);

  constructor(
    private readonly what: string,
    private readonly options: WaitOptions = {},
  ) {
    this.signal = this.controller.signal;
    if (options.signal?.aborted) this.forwardAbort();
    options.signal?.addEventListener('abort', this.forwardAbort);
    if (options.timeout !== undefined) this.expireIn(msToNumber(options.timeout));
  }

  /** Repeats `call` until it gets an answer, even while the server restarts or no worker is running. */
  async retry<T>(call: (signal: AbortSignal) => Promise<T>): Promise<T> {
    for (;;) {
      try {
        const answer = await this.race(call);
        this.lastError = undefined;
        return answer;
      } catch (error) {
        this.signal.throwIfAborted();
        const cause = [error, (error as Error | undefined)?.cause].find(isGrpcServiceError);
        if (!(error instanceof TryAgain) && !(cause && TRANSIENT_CODES.has(cause.code))) throw error;
        this.lastError = cause?.details;
        await this.sleep(RETRY_MS);
      }
    }
  }

  sleep(ms: number): Promise<void> {
    return this.race((signal) => sleep(ms, undefined, { signal }));
  }

  /** Also cancels any call still under way. */
  end(): void {
    clearTimeout(this.timer);
    this.options.signal?.removeEventListener('abort', this.forwardAbort);
    this.controller.abort();
  }

  private race<T>(call: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      const own = controllerForSerialRequests();
      const abort = (): void => {
        reject(this.signal.reason);
        own.abort();
      };
      this.signal.addEventListener('abort', abort, { once: true });
      void call(own.signal)
        .then(resolve, reject)
        .finally(() => this.signal.removeEventListener('abort', abort));
    });
  }

  private expireIn(ms: number): void {
    const expire = (): void => {
      if (ms > LONGEST_TIMER_MS) return this.expireIn(ms - LONGEST_TIMER_MS);
      const hint = this.lastError ? ` Temporal's last answer was: ${this.lastError}` : '';
      this.controller.abort(new AgentError({ code: 'timeout', message: `Timed out waiting for ${this.what}.${hint}` }));
    };
    this.timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER_MS));
  }
}

export async function within<T>(
  what: string,
  options: WaitOptions | undefined,
  work: (deadline: Deadline) => Promise<T>,
): Promise<T> {
  const deadline = new Deadline(what, options);
  try {
    return await work(deadline);
  } finally {
    deadline.end();
  }
}
