import { ApplicationFailure } from '@temporalio/common';
import type { FailureCode, RefusalCode, TurnFailure } from '../protocol';
import { isRecord } from './messages';
import type { Usage } from './usage';

export type AgentErrorCode = FailureCode | RefusalCode | 'not_found' | 'id_in_use' | 'timeout' | 'forgotten';

type Fields = Partial<Omit<TurnFailure, 'code'>> & { code: AgentErrorCode; message: string };

/**
 * Why a turn failed or a request was refused. It is a Temporal failure, so a workflow that does
 * not catch it fails, instead of retrying its task for ever.
 */
export class AgentError extends ApplicationFailure {
  readonly code: AgentErrorCode;
  /** What Claude wrote last in the turn. */
  readonly text: string;
  readonly usage: Usage;
  readonly cost: number | undefined;
  readonly steps: number;
  readonly requestId: string | undefined;

  constructor(fields: Fields) {
    super(fields.message, fields.code, true, [fields]);
    Object.defineProperty(this, 'name', { value: 'AgentError' });
    this.code = fields.code;
    this.text = fields.text ?? '';
    this.usage = fields.usage ?? {};
    this.cost = fields.cost;
    this.steps = fields.steps ?? 0;
    this.requestId = fields.requestId;
  }
}

/** A failure for the wire. Codecs cover its details but not its message, so a sealed one says little. */
export function toFailure(fields: Fields, sealed: boolean): ApplicationFailure {
  const message = sealed ? `${fields.code} (the reason is in the failure's details)` : fields.message;
  const failure = ApplicationFailure.create({ message, type: fields.code, nonRetryable: true, details: [fields] });
  failure.stack = '';
  return failure;
}

/** The `AgentError` behind a failed workflow, child or update, if it was ours that failed it. */
export function fromFailure(error: unknown): AgentError | undefined {
  const cause = error instanceof Error ? error.cause : undefined;
  if (!(cause instanceof ApplicationFailure)) return undefined;
  const fields = cause.details?.[0];
  if (!isRecord(fields) || typeof fields.code !== 'string') return undefined;
  // Thrown on from a workflow or an activity, it is recorded as it came, and so stays sealed.
  return Object.assign(new AgentError(fields as Fields), { failure: cause.failure });
}
