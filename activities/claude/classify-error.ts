// Classifies the Anthropic SDK's errors by their fields. `instanceof` would fail, because the user's copy of the SDK
// has its own error classes.
import type { Blocked, Failed, Rejected, TooLong } from '../../protocol/internal/activities';
import { describeError } from '../runtime/retry';

interface ApiError {
  name?: string;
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
  ['rate_limit_error', 429],
  // Bedrock's
  ['validationException', 400],
  ['throttlingException', 429],
]);

const ACCOUNT_CODE = /spend_limit|billing|organization_on_hold|cmek_key_disabled/;
const ACCOUNT_MESSAGE = /credit balance|usage limits?\b|spend(ing)? limit/i;

export function classifyError(thrown: unknown, redact: (text: string) => string): Classified {
  const error = (thrown ?? {}) as ApiError;
  const status = error.status ?? STATUS_OF_TYPE.get(error.type ?? '');
  const message = redact(describeError(error.apiMessage ?? thrown));
  const reason = [error.status, error.type, error.apiMessage ? message : undefined].filter(Boolean).join(' ');
  const described = error.apiMessage ? reason : message;
  const requestId = error.requestID ?? undefined;
  const shouldRetry = error.headers?.get('x-should-retry');
  const transient: Transient = { type: 'transient', reason: described, status, retryAfterMs: retryAfterOf(error) };

  if (error.name === 'CredentialsError')
    return { type: 'blocked', reason: 'The worker has no Claude credentials. Set ANTHROPIC_API_KEY.' };
  if (status === undefined) return transient;
  if (ACCOUNT_CODE.test(error.errorCode ?? '') || (status === 400 && ACCOUNT_MESSAGE.test(message)))
    return { type: 'blocked', reason: described };
  if (shouldRetry === 'true') return transient;
  // A missing file or container is the request's fault. Any other 404 is a wrong model or address.
  if (
    status === 401 ||
    status === 402 ||
    status === 403 ||
    (status === 404 && !/\b(file|container)\b/i.test(message))
  ) {
    return { type: 'blocked', reason: described, status };
  }
  if (status === 408 || status === 409 || status === 429 || status >= 500) {
    if (shouldRetry !== 'false') return transient;
    return status === 429
      ? { type: 'blocked', reason: described }
      : { type: 'failed', problem: { code: 'unavailable', message: described, requestId } };
  }
  if (status === 413 || /prompt is too long|input is too long|exceed context limit/i.test(message)) {
    const [, tokens, contextWindow] = /(\d+) tokens > (\d+) maximum/.exec(message)?.map(Number) ?? [];
    return { type: 'too_long', message, tokens, contextWindow };
  }
  return { type: 'rejected', message, requestId, errorCode: error.errorCode ?? undefined, paths: error.details?.paths };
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
