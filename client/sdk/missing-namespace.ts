// A Temporal server that has just restarted can say for a moment that a namespace does not exist.
import type { Client } from '@temporalio/client';
import { NamespaceNotFoundError } from '@temporalio/common';
import { grpcErrorIn } from '../errors';
import { TryAgain, type Deadline } from '../waiting';

const NOT_FOUND = 5;
/** These take about 15 seconds. After that, the namespace must really have been deleted. */
const MAX_RETRIES = 9;

/** The clients whose namespace has answered. For any other, the likely cause is a wrong name, which should fail at once. */
const answered = new WeakSet<Client>();

/** The SDK's own methods throw a class for it. The raw service tells it from a missing workflow only in words. */
export function isMissingNamespace(error: unknown): boolean {
  const grpc = grpcErrorIn(error);
  return (
    error instanceof NamespaceNotFoundError ||
    (grpc?.code === NOT_FOUND && /^Namespace .* is not found/.test(grpc.details))
  );
}

/** Makes a request as `Deadline.retry` does, and also repeats it while a namespace that was there seems to be gone. */
export function callTemporal<T>(client: Client, deadline: Deadline, call: () => Promise<T>): Promise<T> {
  let retries = 0;
  return deadline.retry(async (signal) => {
    try {
      const answer = await client.withAbortSignal(signal, call);
      answered.add(client);
      return answer;
    } catch (error) {
      const mayPass = isMissingNamespace(error) && answered.has(client) && retries++ < MAX_RETRIES;
      throw mayPass ? new TryAgain(undefined, { cause: error }) : error;
    }
  });
}
