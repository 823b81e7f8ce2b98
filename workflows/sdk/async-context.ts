// Starts each turn's work in the async context of the signal that brought its message. Tracing interceptors
// keep their span in that context, so a turn joins its sender's trace instead of the conversation's.
//
// This needs `AsyncLocalStorage.snapshot`, which the sandbox has from Node but the SDK's types leave out.
import { AsyncLocalStorage, CancellationScope } from '@temporalio/workflow';

type Runner = <T>(run: () => T) => T;

/** Forgetting is put off until there are this many more than are needed. */
const SPARE_SENDERS = 20;

const senders = new Map<string | undefined, Runner>();
let needed = 0;

export function rememberSender(messageId: string): void {
  senders.set(messageId, (AsyncLocalStorage as unknown as { snapshot(): Runner }).snapshot());
}

export function keepSenders(messageIds: () => (string | undefined)[]): void {
  if (senders.size <= needed + SPARE_SENDERS) return;
  const kept = new Set(messageIds());
  for (const id of senders.keys()) if (!kept.has(id)) senders.delete(id);
  needed = senders.size;
}

/** `run` begins at once. The caller's scope must not be cancellable. */
export function asSender(messageId: string | undefined, run: () => void | Promise<void>): void | Promise<void> {
  const inContext = senders.get(messageId);
  // The context includes the signal handler's cancellation scope, which must not be able to cancel the turn.
  return inContext ? inContext(() => CancellationScope.nonCancellable(async () => run())) : run();
}
