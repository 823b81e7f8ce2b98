// Runs each turn in the async context of the signal that brought its message. Tracing interceptors
// keep their span there, so a turn joins its sender's trace instead of the conversation's.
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
  // The context includes the handler's cancellation scope, which must not reach the turn.
  return runAsSender ? runAsSender(() => CancellationScope.nonCancellable(run)) : run();
}
