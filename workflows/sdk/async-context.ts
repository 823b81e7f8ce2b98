// Runs each turn in the async context of the signal that brought its message. Tracing interceptors
// keep their span in that context, so a turn joins its sender's trace instead of the conversation's.
//
// This needs `AsyncLocalStorage.snapshot`, which the sandbox has from Node but the SDK's types leave out.
import { AsyncLocalStorage, CancellationScope } from '@temporalio/workflow';

type Runner = <T>(run: () => T) => T;

const senders = new Map<string, Runner>();

export function rememberSender(messageId: string): void {
  senders.set(messageId, (AsyncLocalStorage as unknown as { snapshot(): Runner }).snapshot());
}

export function forgetSender(messageId: string): void {
  senders.delete(messageId);
}

export function asSender<T>(messageId: string | undefined, run: () => Promise<T>): Promise<T> {
  const runAsSender = messageId === undefined ? undefined : senders.get(messageId);
  // The context includes the signal handler's cancellation scope, which must not be able to cancel the turn.
  return runAsSender ? runAsSender(() => CancellationScope.nonCancellable(run)) : run();
}
