// Classifies the Anthropic SDK's errors by their fields. `instanceof` would fail, because the user's copy of the SDK
// has its own error classes.
import type { Blocked, Failed, Rejected, TooLong } from '../../protocol/internal/activities';
import { describeError } from '../runtime/retry';

interface ApiError {
  name?: string;
  message?: string;
  status?: number;
  type?: string | null;
  apiMessage?: string | null;
  errorCode?: string | null;
  requestID?: string | null;
  details?: { paths?: string[] } | null;
  headers?: { get(name: string): string | null };
}

export interface Transient {
  type: 'transient';
  reason: string;
  status?: number;
  retryAfterMs?: number;
}

export type Classified = Transient | (Omit<Blocked, 'limitMs'> & { status?: number }) | Failed | Rejected | TooLong;

/** An error inside a 200 stream has a type and no status. */
const STATUS_OF_TYPE = new Map([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['request_too_large', 413],
  ['rate_limit_error', 429],
  ['timeout_error', 504],
  // Bedrock's
  ['validationException', 400],
  ['throttlingException', 429],
]);

/** The error codes that mean something other than what their status suggests. The first match counts. */
const KIND_OF_CODE: [RegExp, 'transient' | 'blocked' | 'rejected' | 'too_long'][] = [
  // These can come with a 403 or a 404, but the fault is a URL or a file in a message.
  [/^(organization_(media_urls|url_fetch)_disabled|file_expired)$/, 'rejected'],
  [/^(cmek_(context_unavailable|key_unreachable)|storage_not_ready|request_body_timeout)$/, 'transient'],
  [/^(authorization_check|compaction|resumption_token_check)_unavailable$/, 'transient'],
  // The account, or the way that the worker reaches the API, needs a person.
  [/spend_limit|billing|^(cmek|organization|workspace|claude_code|api_key|inference_geo|sandbox|ip)_/, 'blocked'],
  [/region|storage_(required|not_approved)|^request_body_encoding|^unsupported_charset$/, 'blocked'],
  [/^request_(json_values_limit_exceeded|body_too_large)/, 'too_long'],
];

const ACCOUNT_MESSAGE = /credit balance|usage limits?\b|spend(ing)? limit|organization has been disabled/i;
/** Bedrock answers 400 where the API answers 404 or 403. */
const MODEL_MESSAGE = /model identifier is invalid|on-demand throughput|access to (the |anthropic )?models?/i;
const TOO_LONG_MESSAGE = /prompt is too long|input is too long|exceed context limit|too many total text bytes/i;
const TOO_MANY_MESSAGES = /^messages: .*at most \d+ items/;

/** `sent` is false if the client failed before it reached the network. */
export function classifyError(thrown: unknown, redact: (text: string) => string, sent = true): Classified {
  const error = (thrown ?? {}) as ApiError;
  const status = error.status ?? STATUS_OF_TYPE.get(error.type ?? '');
  const said = redact(describeError(error.apiMessage ?? thrown));
  // Without the API's error body, as on Bedrock, the SDK's message has the status in front and details behind.
  const message = error.apiMessage ? said : said.replace(/^\d{3} /, '');
  const reason = error.apiMessage ? [error.status, error.type, said].filter(Boolean).join(' ') : said;
  const requestId = error.requestID ?? undefined;

  if (error.name === 'CredentialsError' && said.startsWith('Could not resolve authentication'))
    return { type: 'blocked', reason: 'The worker has no Claude credentials. Set ANTHROPIC_API_KEY.' };
  if (!sent) return { type: 'blocked', reason: `The worker could not prepare its Claude request: ${said}` };

  switch (kindOf(error, status, message)) {
    case 'transient':
      return { type: 'transient', reason, status, retryAfterMs: retryAfterOf(error) };
    case 'blocked':
      return { type: 'blocked', reason, status };
    case 'failed':
      return { type: 'failed', problem: { code: 'unavailable', message: reason, requestId } };
    case 'too_long': {
      const [, tokens, contextWindow] = /(\d+) tokens > (\d+) maximum/.exec(message)?.map(Number) ?? [];
      return { type: 'too_long', message, tokens, contextWindow };
    }
    case 'rejected':
      return {
        type: 'rejected',
        message,
        requestId,
        errorCode: error.errorCode ?? undefined,
        paths: error.details?.paths,
      };
  }
}

function kindOf({ errorCode, headers }: ApiError, status: number | undefined, message: string): Classified['type'] {
  const byCode = KIND_OF_CODE.find(([pattern]) => pattern.test(errorCode ?? ''))?.[1];
  if (byCode) return byCode;
  if (status === undefined) return 'transient';
  if (status === 400 && (ACCOUNT_MESSAGE.test(message) || MODEL_MESSAGE.test(message))) return 'blocked';
  const shouldRetry = headers?.get('x-should-retry');
  if (shouldRetry === 'true') return 'transient';
  // A missing file or container is the request's fault. Any other 404 is a wrong model or address.
  if (status === 404) return /\b(file|container)\b/i.test(message) ? 'rejected' : 'blocked';
  if ([401, 402, 403, 405, 407, 431].includes(status)) return 'blocked';
  if ([408, 409, 424, 429, 499].includes(status) || status >= 500) {
    if (shouldRetry !== 'false') return 'transient';
    return status === 429 ? 'blocked' : 'failed';
  }
  return status === 413 || TOO_LONG_MESSAGE.test(message) || TOO_MANY_MESSAGES.test(message) ? 'too_long' : 'rejected';
}

/** Whether the error came from the network or the server. The SDK gives all of those a `status`, if only an empty one. */
export function isApiError(thrown: unknown): boolean {
  return typeof thrown === 'object' && thrown !== null && 'status' in thrown && 'requestID' in thrown;
}

/** A connection that lasts this long before it fails was probably cut by a gateway while Claude worked. */
const SLOW_FAILURE_MS = 20_000;
/** The SDK's words when Node gave up before it did, as on a host that cannot be reached. Its own timeout says "after". */
const RUNTIME_TIMEOUT = /^Request to \S+ timed out$/;

/** For a request whose message never began: whether Claude may have worked on it all the same. */
export function mayBeBilled(
  thrown: unknown,
  { connected, elapsedMs }: { connected: boolean; elapsedMs: number },
): boolean {
  const { name, message = '', status, type } = (thrown ?? {}) as ApiError;
  const gotNoAnswer = name === 'APIConnectionTimeoutError' && !RUNTIME_TIMEOUT.test(message);
  if (gotNoAnswer || type === 'timeout_error' || status === 504 || status === 524) return true;
  // The API has said itself why it did nothing.
  if (type) return false;
  return connected || ((status === undefined || status >= 500) && elapsedMs >= SLOW_FAILURE_MS);
}

function retryAfterOf({ headers }: ApiError): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const candidates = [
    parseFloat(headers?.get('retry-after-ms') ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const ms = candidates.find((candidate) => !Number.isNaN(candidate));
  return ms === undefined ? undefined : Math.max(ms, 0);
}
