// An agent as a child workflow: a sub-agent, or an agent that a host's workflow runs.
import { TerminatedFailure, TimeoutFailure, WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { startChild, uuid4, type ChildWorkflowHandle } from '@temporalio/workflow';
import { AgentError, fromFailure } from '../../protocol/agent-error';
import { checkInput, checkWorkflowId } from '../../protocol/input-checks';
import { packOpening, type AgentInput } from '../../protocol/internal/input';
import { AGENT_WORKFLOW, MEMO_KEY, type Memo, type TurnResult } from '../../protocol/public';
import { childId } from '../runtime/child-id';
import { hasFix } from '../runtime/fixes';
import { sendPages } from '../runtime/signals';

type OneTurnWorkflow = (input: AgentInput) => Promise<TurnResult>;
type Child = ChildWorkflowHandle<OneTurnWorkflow>;

export interface ChildOptions {
  /** The child's workflow id. */
  id?: string;
  /** Default: the calling workflow's. */
  taskQueue?: string;
}

export async function startAgent(input: AgentInput, { id, taskQueue }: ChildOptions): Promise<Child> {
  const problem = checkInput(input);
  if (problem) throw new AgentError(problem);
  const tooLong = typeof id === 'string' && checkWorkflowId(id);
  if (tooLong && hasFix('short-ids')) throw new AgentError(tooLong);
  const packed = packOpening(input, uuid4());
  const child = await startChild<OneTurnWorkflow>(AGENT_WORKFLOW, {
    workflowId: id ?? childId(input.agent, uuid4()),
    taskQueue,
    args: [packed.input],
    memo: {
      [MEMO_KEY]: { agent: input.agent, owner: input.owner, title: input.title, status: 'running' } satisfies Memo,
    },
    staticSummary: `Agent ${input.agent}`,
    parentClosePolicy: 'REQUEST_CANCEL',
  }).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    throw new AgentError({ code: 'id_in_use', message: `A workflow with the id ${error.workflowId} is running.` });
  });
  await sendPages(child, packed.pages);
  return child;
}

export async function resultOf(child: Child): Promise<TurnResult> {
  try {
    return await child.result();
  } catch (error) {
    const { cause } = error as Error;
    if (cause instanceof TerminatedFailure || cause instanceof TimeoutFailure) {
      const how = cause instanceof TerminatedFailure ? 'was terminated' : 'timed out';
      throw new AgentError({ code: 'closed', message: `The workflow ${child.workflowId} ${how}.` });
    }
    throw fromFailure(error) ?? error;
  }
}
