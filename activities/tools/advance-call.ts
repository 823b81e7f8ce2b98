// Takes a call as far as one activity can: to its result, or to something that the workflow must wait for.
import { Context, log } from '@temporalio/activity';
import { agentName } from '../../agent/hand-off';
import { parse } from '../../agent/schema';
import { ToolError } from '../../agent/tool-error';
import type { Agent, RunningCall, Tool, Wait } from '../../agent/types';
import type { Call, ToolOutcome, ToolRequest } from '../../protocol/internal/activities';
import { jsonBytes, MAX_WAIT_BYTES, tooLarge } from '../../protocol/limits';
import { errorResult } from '../../protocol/results';
import { faultOf } from '../claude/call-input';
import { parseContext } from '../hooks/context';
import { describeError } from '../runtime/retry';
import { isPlainJson, strictJson } from '../runtime/strict-json';
import { conversationId } from '../runtime/workflow-access';
import { approvalNeeded } from './approval-rule';
import { toResult } from './tool-result';
import { wrapped, type Progress } from './wrap-call';

export interface ReadyCall {
  request: ToolRequest;
  agent: Agent;
  tool: Tool;
  call: Call;
}

export function maxCharsOf({ request, agent }: ReadyCall): number {
  return request.maxResultChars ?? agent.limits.maxResultChars;
}

export async function advanceCall(ready: ReadyCall, signal: AbortSignal): Promise<ToolOutcome> {
  const { request, agent, tool, call } = ready;
  const fault = faultOf(call.input);
  const parsed = fault === undefined ? await tool.parse(call.input) : { error: fault };
  if ('error' in parsed)
    return errorResult(`Invalid input for ${tool.name}: ${describeError(parsed.error)}. Correct it and call again.`);
  const schema = tool.context ?? agent.context;
  const context = schema ? await parse(schema, request.context) : { value: request.context };
  if ('error' in context) return cannotUse(tool, context.error);

  const input = call.approved?.input ?? parsed.value;
  const details: RunningCall = {
    context: context.value,
    idempotencyKey: request.key,
    signal,
    conversationId: conversationId(),
    callId: call.id,
    attempt: Context.current().info.attempt,
    progress: () => undefined,
  };
  let next = (): Promise<Progress> => proceed(ready, input, details);
  // A call whose wait has begun has just been through the hook.
  if (agent.wrapCall && (!call.waiting || call.finished)) {
    const own = await parseContext(agent, request.context);
    if ('error' in own) return cannotUse(tool, own.error);
    next = wrapped(agent.wrapCall, { ...details, context: own.value, tool: tool.name, input }, next);
  }
  const progress = await next();
  return 'outcome' in progress ? progress.outcome : toResult(progress.value, maxCharsOf(ready));
}

/** The reason may quote the context, which Claude must not see. */
function cannotUse({ name }: Tool, reason: string): ToolOutcome {
  log.error("The conversation's context does not fit a tool. See upgrade({ context })", { tool: name, reason });
  return errorResult(`${name} cannot be used in this conversation.`);
}

async function proceed(ready: ReadyCall, input: unknown, details: RunningCall): Promise<Progress> {
  const { request, agent, tool, call } = ready;
  const { body } = tool;
  if (call.finished) {
    const { result, value = result.content } = call.finished;
    if (result.isError) throw new ToolError(result.content);
    return { value };
  }
  const approval =
    call.approved || call.waiting ? undefined : await approvalNeeded(tool, request.tool, input, details.context);
  if (approval) return { outcome: approval };

  const rest = { maxChars: maxCharsOf(ready), wrapped: agent.wrapCall ? (true as const) : undefined };
  if ('handOff' in body) return { outcome: { type: 'hand_off', agent: agentName(body.handOff) } };
  if ('agent' in body)
    return {
      outcome: { type: 'delegate', agent: body.agent.name, message: (input as { task: string }).task, ...rest },
    };
  details.signal.throwIfAborted();
  if ('run' in body) return { value: await body.run(input, details) };
  if (!call.waiting) return { outcome: { ...waitFor(body.wait, input, call, details), ...rest } };
  await body.wait.start?.(input, details);
  return { outcome: { type: 'started' } };
}

function waitFor(
  wait: Wait,
  input: unknown,
  call: Call,
  details: RunningCall,
): Omit<Extract<ToolOutcome, { type: 'wait' }>, 'maxChars'> {
  const { kind, background, start, workflow, maxInARow } = wait;
  const args = workflow && (JSON.parse(strictJson(workflow.args(input, details))) as unknown[]);
  if (args && !Array.isArray(args)) throw new Error('args must return a list.');
  const bytes = Math.max(jsonBytes(call.input), jsonBytes(args));
  if (bytes > MAX_WAIT_BYTES)
    throw new ToolError(`The call did not run. ${tooLarge('Its input', bytes, MAX_WAIT_BYTES)}`);
  return {
    type: 'wait',
    kind,
    input: isPlainJson(input) ? input : call.input,
    background: background ? true : undefined,
    timeoutMs: wait.timeoutMs(input),
    starts: start && true,
    workflow: args && { type: workflow.type, taskQueue: workflow.taskQueue, args },
    maxInARow,
  };
}
