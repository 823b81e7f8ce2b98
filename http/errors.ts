// What an end user is told of a failure. An error's own message can name hosts, accounts and models, so it stays here.
import { AgentError, type AgentErrorCode } from '../client';
import type { Settings } from './options';

/** Its message is written for the end user. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

type Told = readonly [status: number, message: string];

const NOT_YOURS = 'You cannot use this chat.';
const UNKNOWN: Told = [500, 'Something went wrong. Please try again.'];
const UNAVAILABLE: Told = [503, 'The assistant is not available right now. Please try again in a moment.'];
const OVER_LIMIT: Told = [500, 'The assistant reached its limit before it could finish.'];
const TOLD: Partial<Record<AgentErrorCode, Told>> = {
  invalid_input: [400, 'That could not be accepted.'],
  context_mismatch: [403, NOT_YOURS],
  id_in_use: [403, NOT_YOURS],
  not_found: [404, 'There is no such chat or message.'],
  closed: [409, 'This chat has ended.'],
  forgotten: [409, 'That message is too old to change.'],
  too_large: [413, 'That is too large to send.'],
  queue_full: [429, 'Too many messages are waiting. Please try again later.'],
  timeout: UNAVAILABLE,
  request_failed: UNAVAILABLE,
  store_failed: UNAVAILABLE,
  unavailable: UNAVAILABLE,
  blocked: UNAVAILABLE,
  refusal: [500, 'The assistant declined to answer.'],
  max_tokens: [500, 'The reply was too long, and was cut off.'],
  context_window: [500, 'That is more than the assistant can read at once.'],
  step_limit: OVER_LIMIT,
  token_limit: OVER_LIMIT,
  cost_limit: OVER_LIMIT,
};

/** Sending the same file again cannot help, so the user is told what the API found, in our words. */
const FILE_FAULTS: [found: RegExp, told: string][] = [
  [/pdf.*(password|encrypted)/i, 'A PDF is protected by a password. Send a copy that has none.'],
  [
    /too much media|too many (images|documents)|PDF pages/i,
    'There are more pages or images than the assistant can read at once.',
  ],
  [/image.*exceed/i, 'An image is too large for the assistant. Send a smaller one.'],
  [
    /\b(file|image|pdf|document|download)\b/i,
    'A file could not be read. Check that it opens, or send it in another format.',
  ],
];

/** The message of a `Decline` is the application's own, and is meant for the user. */
export function publicProblem({ code, message }: Pick<AgentError, 'code' | 'message'>): {
  code: string;
  message: string;
} {
  if (code === 'declined') return { code, message };
  const fault = code === 'rejected' ? FILE_FAULTS.find(([found]) => found.test(message)) : undefined;
  return { code, message: (fault ?? TOLD[code] ?? UNKNOWN)[1] };
}

/** The agent and the context come from the application, so it must hear when they are refused. */
export function isAboutContext({ code }: { code: string }): boolean {
  return code === 'context_mismatch' || code === 'invalid_context';
}

/** Also reports the error to the application, unless the request was at fault. */
export function toHttpError(error: unknown, { onError }: Pick<Settings, 'onError'>): HttpError {
  if (error instanceof HttpError) return error;
  const [status, message] = (error instanceof AgentError && TOLD[error.code]) || UNKNOWN;
  if (status >= 500 || (error instanceof AgentError && isAboutContext(error))) onError(error);
  return new HttpError(status, message);
}

/** For `catch`: turns errors with these codes into `undefined`. */
export function ignoring(...codes: AgentErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof AgentError && codes.includes(error.code)) return undefined;
    throw error;
  };
}
