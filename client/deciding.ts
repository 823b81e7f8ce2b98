import { AgentError } from '../protocol/agent-error';
import { checkAnswerShape } from '../protocol/input-checks';
import { canonicalJson } from '../protocol/messages';
import { UPDATES, type ConversationState, type Decision, type DecisionInput } from '../protocol/public';
import type { ConversationWorkflow } from './conversation-workflow';
import { readingInput, reasonOf } from './errors';
import { checkOptions } from './known-options';
import type { Deadline, WaitOptions } from './waiting';

export type DecisionOptions = Omit<DecisionInput, 'id'> & WaitOptions;

const OPTIONS: string[] = ['by', 'reason', 'timeout', 'signal'] satisfies (keyof DecisionOptions)[];
const VERDICTS = { approve: 'approved', deny: 'denied' } as const;
/** What Temporal's SDK answers for a workflow that lacks the update. */
const NO_EDITS = `No registered handler for update: ${UPDATES.approveEdited}`;

export async function decide(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  verb: keyof typeof VERDICTS,
  id: string,
  options: DecisionOptions & { input?: unknown },
): Promise<Decision> {
  // An option that we ignored would let a call run that the person did not mean to approve.
  checkOptions('a decision', options, verb === 'approve' ? [...OPTIONS, 'input'] : OPTIONS);
  const { by, reason, input } = options;
  const isEdited = input !== undefined;
  const problem = isEdited && readingInput('The input', () => checkAnswerShape({ type: 'edit', id, input }));
  if (problem) throw new AgentError(problem);
  try {
    return await workflow.update(deadline, isEdited ? UPDATES.approveEdited : UPDATES[verb], { id, by, reason, input });
  } catch (error) {
    if (error instanceof AgentError && error.code !== 'closed') throw error;
    // An earlier try may have held, and even have let the run finish.
    const decision = await recordedDecision(workflow, deadline, id);
    if (decision?.verdict === VERDICTS[verb] && canonicalJson(decision.input) === canonicalJson(input)) return decision;
    if (!reasonOf(error).includes(NO_EDITS)) throw error;
    const message = 'A 0.1.0 worker refused the edited input, and the call still waits. Replace it, and try again.';
    throw new AgentError({ code: 'request_failed', message }, { cause: error });
  }
}

/** Gives nothing if the state cannot be read either, because the update's own error then says more. */
async function recordedDecision(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  id: string,
): Promise<Decision | undefined> {
  const lines = await workflow.read<ConversationState>(deadline, { name: 'state' }).catch(() => undefined);
  return lines?.[0]?.decisions.find((decision) => decision.id === id);
}
