// What `approve` and `deny` share.
import { userName } from './approvals';
import { UsageError } from './errors';
import type { CommonOptions } from './options';
import { makeReadable, warnIfUnserved } from './serving';
import { existingTarget, type Target } from './target';
import { oneLine } from './terminal/escape';
import { print, printJson } from './terminal/output';

export interface DecideOptions extends CommonOptions {
  by?: string;
  reason?: string;
}

export async function decide(
  verb: 'approve' | 'deny',
  id: string,
  approvalId: string | undefined,
  options: DecideOptions,
): Promise<void> {
  const { by = userName(), reason } = options;
  const target = await existingTarget(id, options);
  makeReadable(target);
  const decision = await target.conversation[verb](approvalId ?? (await onlyApproval(target)), { by, reason });
  if (options.json) printJson(decision);
  else print(oneLine(`${decision.verdict} ${decision.tool} (${decision.id})`));
  await warnIfUnserved(target);
}

async function onlyApproval({ id, conversation }: Target): Promise<string> {
  const { approvals } = await conversation.state();
  const [first, second] = approvals;
  if (!first) throw new Error(`No call in ${id} is waiting for approval.`);
  if (!second) return first.id;
  throw new UsageError(
    `Several calls wait. Name one: ${approvals.map((each) => `${each.id} (${each.tool})`).join(', ')}.`,
  );
}
