import { decide, type DecideOptions } from '../decide';

export function denyCommand(id: string, approvalId: string | undefined, options: DecideOptions): Promise<void> {
  return decide('deny', id, approvalId, options);
}
