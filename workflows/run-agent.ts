import type { ContextOption, NameOf, OutputOf } from '../agent/inference';
import type { TurnLine } from '../protocol/internal/reads';
import type { Content, Message } from '../protocol/messages';
import { parseLines } from '../protocol/pages';
import { FIRST_TURN, type TurnResult } from '../protocol/public';
import { resultOf, startAgent, type ChildOptions } from './calls/child-agent';
import { copyView } from './transfer/copy-view';

/** Runs an agent for one turn as a child of the calling workflow. Throws an `AgentError` if the turn fails. */
export async function runAgent<A = unknown>(
  agent: NameOf<A>,
  options: { message: Content; messages?: Message[] } & ChildOptions & ContextOption<A>,
): Promise<TurnResult<OutputOf<A>> & { output: OutputOf<A> }> {
  const { message, messages, context, id, taskQueue } = options;
  const child = await startAgent({ agent, message, messages, context }, { id, taskQueue });
  const result = await resultOf(child);
  if (!result.truncated) return result as never;
  const lines = await copyView({ workflowId: child.workflowId, taskQueue }, { name: 'turn', id: FIRST_TURN });
  return parseLines<TurnLine>(lines).find((line) => line.type === 'result')?.result as never;
}
