/** The command line was wrong, which exits with 2. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  // Temporal's words for a payload that needs a codec.
  if (!message.includes('Unknown encoding')) return message;
  return `${message}. Pass --agents with the file that exports the dataConverter.`;
}
