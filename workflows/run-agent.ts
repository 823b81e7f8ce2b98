import { TerminatedFailure, TimeoutFailure, WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { startChild, uuid4, workflowInfo, type ChildWorkflowHandle } from '@temporalio/workflow';
import type { ContextOption, OutputOf } from '../agent/inference';
import { AgentError, fromFailure } from '../protocol/agent-error';
import { checkInput } from '../protocol/input-checks';
import { packOpening, type AgentInput } from '../protocol/internal/input';
import type { TurnLine } from '../protocol/internal/reads';
import type { Content, Message } from '../protocol/messages';
import { parseLines } from '../protocol/pages';
import { AGENT_WORKFLOW, FIRST_TURN, MEMO_KEY, type Memo, type TurnResult } from '../protocol/public';
import type { claudeAgent } from './claude-agent';
import { sendPages } from './runtime/signals';
import { pull } from './transfer/copy-view';

type Child = ChildWorkflowHandle<typeof claudeAgent>;

interface Placement {
  /** The child's workflow id. */
  id?: string;
  /** Default: the calling workflow's. */
  taskQueue?: string;
}

/** Runs an agent for one turn as a child of the calling workflow. Throws an `AgentError` if the turn fails. */
export async function runAgent<A = unknown>(
  agent: string,
  options: { message: Content; messages?: Message[] } & Placement & ContextOption<A>,
): Promise<TurnResult<OutputOf<A>> & { output: OutputOf<A> }> {
  const { message, messages, context, id, taskQueue } = options;
  const child = await startAgent({ agent, message, messages, context }, { id, taskQueue });
  const result = await resultOf(child);
  if (!result.truncated) return result as never;
  const lines = await pull({ workflowId: child.workflowId, taskQueue }, { name: 'turn', id: FIRST_TURN });
  return parseLines<TurnLine>(lines).find((line) => line.type === 'result')?.result as never;
}

export async function startAgent(input: AgentInput, { id, taskQueue }: Placement): Promise<Child> {
  const problem = checkInput(input);
  if (problem) throw new AgentError(problem);
  const packed = packOpening(input, uuid4());
  const child = await startChild<typeof claudeAgent>(AGENT_WORKFLOW, {
    workflowId: id ?? `${workflowInfo().workflowId}/${input.agent}-${uuid4()}`,
    taskQueue,
    args: [packed.input],
    memo: { [MEMO_KEY]: { agent: input.agent, status: 'running' } satisfies Memo },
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
    return (await child.result()) as TurnResult;
  } catch (error) {
    const { cause } = error as Error;
    if (cause instanceof TerminatedFailure || cause instanceof TimeoutFailure) {
      const how = cause instanceof TerminatedFailure ? 'was terminated' : 'timed out';
      throw new AgentError({ code: 'closed', message: `The workflow ${child.workflowId} ${how}.` });
    }
    throw fromFailure(error) ?? error;
  }
}
