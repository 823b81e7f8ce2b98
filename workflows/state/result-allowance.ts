import { MAX_MESSAGE_BYTES } from '../../protocol/limits';

/** Error notices are this small, and must always get through. */
const ALWAYS_ADMITTED_BYTES = 1024;

/** Keeps the results of the running step within the size of one message, since they become one. */
export class ResultAllowance {
  private readonly bytesByCall = new Map<string, number>();

  /** How many more bytes the step can take. */
  get room(): number {
    return [...this.bytesByCall.values()].reduce((left, bytes) => left - bytes, MAX_MESSAGE_BYTES);
  }

  /** Reserves room for a call's result, in place of any that an earlier attempt reserved. */
  admit(call: string, bytes: number): boolean {
    this.bytesByCall.delete(call);
    if (bytes > Math.max(this.room, ALWAYS_ADMITTED_BYTES)) return false;
    this.bytesByCall.set(call, bytes);
    return true;
  }

  reset(): void {
    this.bytesByCall.clear();
  }
}
