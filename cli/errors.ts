import { isMissingCodec } from './sdk/unknown-encoding';

export const NO_CREDENTIALS = 'No Claude credentials were found. Set ANTHROPIC_API_KEY, in the environment or in .env.';
export const PASS_THE_CONVERTER = 'Pass --agents with the file that exports the dataConverter.';

/** A mistake in the command line. The command exits with code 2. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  if (!isMissingCodec(message)) return message;
  return `${message}. ${PASS_THE_CONVERTER}`;
}
