// Errors as the app gets them. Its user runs the system, so unlike an end user they are told the real cause.
import { AgentError } from '../client';
import { HttpError } from '../http/errors';

export interface Problem {
  code: string;
  message: string;
}

export function problemOf(error: unknown): Problem {
  const message = error instanceof Error ? error.message : String(error);
  return { code: error instanceof AgentError ? error.code : String(statusOf(error)), message };
}

export function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  if (!(error instanceof AgentError)) return 500;
  return error.code === 'timeout' || error.code === 'request_failed' ? 503 : 422;
}
