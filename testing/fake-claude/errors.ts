import type { StatusOptions } from './script';

const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  409: 'conflict_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  500: 'api_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

/** The error that the API returns for a request that breaks one of its rules. */
export class Rejection extends Error {
  constructor(
    message: string,
    readonly status = 400,
    readonly details?: Record<string, unknown>,
  ) {
    super(message);
  }
}

export function reject(path: string, reason: string): never {
  throw new Rejection(`${path}: ${reason}`);
}

export function statusOf(errorType: string): number {
  return Number(Object.entries(ERROR_TYPES).find(([, type]) => type === errorType)?.[0] ?? 500);
}

export function errorBody(
  status: number,
  options: StatusOptions,
  requestId: string,
): { type: 'error'; error: object; request_id: string } {
  const type = options.type ?? ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  const message = options.message ?? `The fake Claude played a scripted ${type}.`;
  const details = options.errorCode ? { error_code: options.errorCode, ...options.details } : options.details;
  return { type: 'error', error: { type, message, details }, request_id: requestId };
}
