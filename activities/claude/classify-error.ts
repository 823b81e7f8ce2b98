// Classifies the Anthropic SDK's errors by their fields. `instanceof` would fail, because the user's copy of the SDK
// has its own error classes.
import { disclose } from '../../agent/disclosure';
import type { Blocked, Failed, Rejected, TooLong } from '../../protocol/internal/activities';
import { describeError, describeWithCauses } from '../runtime/retry';
import { wordsIn } from './error-words';

interface ApiError {
  name?: string;
  message?: string;
  status?: number;
  type?: string | null;
  apiMessage?: string | null;
  errorCode?: string | null;
  requestID?: string | null;
  /** The response's body. */
  error?: unknown;
  details?: { paths?: string[] } | null;
  headers?: { get(name: string): string | null };
}

export interface Transient {
  type: 'transient';
  reason: string;
  status?: number;
  retryAfterMs?: number;
}

/** A reason can reach a chat page or a parent agent. What only the worker's log may have is `forTheLog`. */
type NeedsPerson = Omit<Blocked, 'limitMs'> & { status?: number; forTheLog?: string };

export type Classified = Transient | NeedsPerson | Failed | Rejected | TooLong;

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

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

// Providers and gateways have their own words for these three, and their own statuses.
const ACCOUNT_WORDS = anyOf(
  /credit balance|usage limits?\b|spend(ing)?[ _]limit|organization has been disabled/,
  /\bbudget[ _]?(has been |is )?(exceeded|exhausted)|(exceeded|over)[ _]?budget\b|_budget_exceeded/,
  /insufficient[ _](credits?|funds|balance|quota)/,
);
const MODEL_WORDS = anyOf(
  /model identifier is invalid|on-demand throughput|access (to )?(the |anthropic )?models?\b/,
  /not a valid model|(invalid|unknown|unsupported|no such) model\b|model_not_(found|served|allowed|supported)/,
  /(?<!['\w])model:? (\S+ )?(is |was )?(not (found|allowed)|does not exist)|reached the end of its life/,
);
const TOO_LONG_WORDS = anyOf(
  /(prompt|input) is too long|too many total text bytes|maximum (context|prompt) length/,
  /context[ _]?(length|window)[ _]?exceeded|exceeds? (the |this )?(model's )?context (limit|window|length)/,
  /token count .{0,30}exceeds the (limit|maximum)/,
);
/** Bedrock's and Vertex's clients report a credentials provider that throws as a connection error. */
const NO_CREDENTIALS = /^Failed to (resolve|acquire|get) [\w ]*?credentials/;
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
  if (!sent || lacksCredentials(error)) {
    // The error of a credentials provider or a middleware can hold anything, such as a command with its token.
    const why = [NO_CREDENTIALS.exec(said)?.[0], redact(disclose(thrown))].filter(Boolean).join(': ');
    return {
      type: 'blocked',
      reason: `The worker could not prepare its Claude request: ${why}. Its log has the error.`,
      forTheLog: redact(describeWithCauses(thrown)),
    };
  }

  switch (kindOf(error, status, message)) {
    case 'transient':
      return { type: 'transient', reason, status, retryAfterMs: retryAfterOf(error) };
    case 'blocked':
      return { type: 'blocked', reason, status };
    case 'failed':
      return { type: 'failed', problem: { code: 'unavailable', message: reason, requestId } };
    case 'too_long':
      return { type: 'too_long', message, ...sizesIn(wordsOf(error, message)) };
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

/** The SDK's message is the whole body if that has no message of its own. */
function wordsOf({ error: body }: ApiError, message: string): string {
  return wordsIn(body ?? message).join('\n');
}

function sizesIn(words: string): Pick<TooLong, 'tokens' | 'contextWindow'> {
  const [, tokens, contextWindow] = /(\d+) tokens > (\d+) maximum/.exec(words)?.map(Number) ?? [];
  const [, ofGateway] = /maximum context length is (\d+) tokens/.exec(words)?.map(Number) ?? [];
  return { tokens, contextWindow: contextWindow ?? ofGateway };
}

function lacksCredentials({ status, type, message = '' }: ApiError): boolean {
  return status === undefined && !type && NO_CREDENTIALS.test(message);
}

function kindOf(error: ApiError, status: number | undefined, message: string): Classified['type'] {
  const { errorCode, headers } = error;
  const byCode = KIND_OF_CODE.find(([pattern]) => pattern.test(errorCode ?? ''))?.[1];
  if (byCode) return byCode;
  const words = wordsOf(error, message);
  if (ACCOUNT_WORDS.test(words) || MODEL_WORDS.test(words)) return 'blocked';
  if (status !== 429 && TOO_LONG_WORDS.test(words)) return 'too_long';
  if (status === undefined) return 'transient';
  const shouldRetry = headers?.get('x-should-retry');
  if (shouldRetry === 'true') return 'transient';
  // A missing file or container is the request's fault. Any other 404 is a wrong model or address.
  if (status === 404) return /\b(file|container)\b/i.test(message) ? 'rejected' : 'blocked';
  // Portkey answers 412 when a budget is spent.
  if ([401, 402, 403, 405, 407, 412, 431].includes(status)) return 'blocked';
  if ([408, 409, 424, 429, 499].includes(status) || status >= 500) {
    if (shouldRetry !== 'false') return 'transient';
    return status === 429 ? 'blocked' : 'failed';
  }
  return status === 413 || TOO_MANY_MESSAGES.test(message) ? 'too_long' : 'rejected';
}

/** Whether another model might answer: this one is `busy` for now, or `gone` for this account. */
export function faultOfModel(thrown: unknown): 'busy' | 'gone' | undefined {
  const error = (thrown ?? {}) as ApiError;
  const status = error.status ?? STATUS_OF_TYPE.get(error.type ?? '') ?? 0;
  const message = describeError(error.apiMessage ?? thrown);
  const kind = kindOf(error, status || undefined, message);
  const isUnknown = status === 404 || MODEL_WORDS.test(wordsOf(error, message));
  if (kind === 'failed' || (kind === 'blocked' && isUnknown)) return 'gone';
  const isBusy = status === 429 || status >= 500 || /^(overloaded|api)_error$/.test(error.type ?? '');
  return kind === 'transient' && isBusy ? 'busy' : undefined;
}

/** Whether the error came from the network or the server. The SDK gives all of those a `status`, if only an empty one. */
export function isApiError(thrown: unknown): boolean {
  const hasFields = typeof thrown === 'object' && thrown !== null && 'status' in thrown && 'requestID' in thrown;
  return hasFields && !lacksCredentials(thrown as ApiError);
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
