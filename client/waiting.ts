// Deadlines, aborts, and retries while the server is unavailable.
import { setTimeout as sleep } from 'node:timers/promises';
import { msToNumber, type Duration } from '@temporalio/common';
import { AgentError } from '../protocol/agent-error';
import { answerIn, grpcErrorIn, toAgentError } from './errors';
import { controllerForSerialRequests } from './sdk/abort-listener-leak';

/** Every method that waits takes these. */
export interface WaitOptions {
  /** Ends the wait with an `AgentError` of code `timeout`. The conversation goes on. */
  timeout?: Duration;
  /** Ends the wait, which then throws the signal's reason. The conversation goes on. */
  signal?: AbortSignal;
}

/** For calls that are quick whenever a server and a worker are running. */
export const REQUEST_TIMEOUT: Duration = '30s';

const FIRST_RETRY_MS = 100;
const SLOWEST_RETRY_MS = 3000;
const RESOURCE_EXHAUSTED = 8;
/** A server that is over its limit counts as having failed this often already. */
const EXHAUSTED_FAILURES = 3;
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** gRPC's codes for cancelled, unknown, deadline, exhausted, precondition (no worker), aborted, internal and unavailable. */
const TRANSIENT_CODES = new Set<number>([1, 2, 4, 8, 9, 10, 13, 14]);

/** Throw this inside `Deadline.retry` to have the call made again. Its `cause` explains a timeout. */
export class TryAgain extends Error {}

export class Deadline {
  readonly signal: AbortSignal;
  /** Added to the message of a timeout: what is known to hold the call up. */
  hint?: string;
  /** The shared work that this call waits for. Its last error explains a timeout too. */
  waitsOn?: Deadline;
  readonly timeoutMs: number;
  /** Its own timeout has ended it, and not the caller's signal. */
  hasExpired = false;
  private readonly options: WaitOptions;
  private readonly controller = new AbortController();
  private timer?: NodeJS.Timeout;
  private lastError?: unknown;
  private readonly forwardAbort = (): void => this.controller.abort(this.options.signal?.reason);

  constructor(
    private readonly what: string,
    options?: WaitOptions,
  ) {
    const { signal, timeout } = (this.options = options ?? {});
    const ms = timeout === undefined ? undefined : msToNumber(timeout);
    this.timeoutMs = ms ?? Infinity;
    this.signal = this.controller.signal;
    if (signal?.aborted) this.forwardAbort();
    signal?.addEventListener('abort', this.forwardAbort);
    if (ms !== undefined) this.expireIn(ms);
  }

  /** Whatever `work` throws becomes an `AgentError`, except the reason of the caller's own signal. */
  async guard<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw this.signal.aborted && error === this.signal.reason ? error : toAgentError(error);
    }
  }

  /** Repeats `call` until it gets an answer, even while the server restarts or no worker is running. */
  async retry<T>(call: (signal: AbortSignal) => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        const answer = await this.race(call);
        this.lastError = undefined;
        return answer;
      } catch (error) {
        this.signal.throwIfAborted();
        if (error instanceof TryAgain) this.lastError = error.cause;
        else if (TRANSIENT_CODES.has(grpcErrorIn(error)?.code ?? 0)) this.lastError = error;
        else throw error;
        await this.backOff(failures + (grpcErrorIn(error)?.code === RESOURCE_EXHAUSTED ? EXHAUSTED_FAILURES : 0));
      }
    }
  }

  backOff(failures: number): Promise<void> {
    return this.sleep(jittered(Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), SLOWEST_RETRY_MS)));
  }

  sleep(ms: number): Promise<void> {
    return this.race((signal) => sleep(ms, undefined, { signal }));
  }

  /** Also cancels any call still under way. */
  end(reason?: unknown): void {
    clearTimeout(this.timer);
    this.options.signal?.removeEventListener('abort', this.forwardAbort);
    this.controller.abort(reason);
  }

  /** Settles when `call` does, or when the deadline passes. */
  race<T>(call: (signal: AbortSignal) => Promise<T>): Promise<T> {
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
      const cause = this.lastError ?? this.waitsOn?.lastError;
      const answer = cause ? `Temporal's last answer was: ${answerIn(cause)}` : '';
      const message = [`Timed out waiting for ${this.what}.`, this.hint, answer].filter(Boolean).join(' ');
      this.hasExpired = !this.signal.aborted;
      this.controller.abort(new AgentError({ code: 'timeout', message }, { cause }));
    };
    this.timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER_MS));
  }
}

/** Keeps many clients from all asking at the same moment. */
export function jittered(ms: number): number {
  return ms * (0.75 + Math.random() / 2);
}

export async function within<T>(
  what: string,
  options: WaitOptions | undefined,
  work: (deadline: Deadline) => Promise<T>,
): Promise<T> {
  const deadline = new Deadline(what, options);
  try {
    return await deadline.guard(() => work(deadline));
  } finally {
    deadline.end();
  }
}

/** Like `within`, with the default timeout of a quick call. */
export function request<T>(
  what: string,
  options: WaitOptions | undefined,
  work: (deadline: Deadline) => Promise<T>,
): Promise<T> {
  return within(what, { signal: options?.signal, timeout: options?.timeout ?? REQUEST_TIMEOUT }, work);
}
