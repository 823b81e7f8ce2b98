// Checks a value from outside against the schema of the tool whose call waits for it.
import { isDeepStrictEqual } from 'node:util';
import { parse } from '../../agent/schema';
import type { Agent, Tool } from '../../agent/types';
import type { Activities, AnswerCheck } from '../../protocol/internal/activities';
import { jsonBytes, MAX_WAIT_BYTES, tooLarge } from '../../protocol/limits';
import { isRecord } from '../../protocol/messages';
import { parseContext } from '../hooks/context';
import { inTime, lacks, leaveToAnotherWorker } from '../hooks/guard';
import { withHeartbeats } from '../runtime/heartbeat';
import { describeError } from '../runtime/retry';
import { isPlainJson } from '../runtime/strict-json';
import type { WorkerState } from '../runtime/worker-state';
import { toResult } from './tool-result';

/** A stored answer may be the only copy, so it waits out a deploy. */
const GRACE_MS = 10 * 60_000;

type Result = ReturnType<Activities['claudeAgent.checkAnswer']>;

export function checkAnswer(worker: WorkerState, request: AnswerCheck): Result {
  return withHeartbeats(worker, async ({ signal }): Result => {
    const agent = worker.agents.get(request.agent);
    const tool = agent && (await findTool(agent, request, signal));
    if (!agent || !tool) {
      const error = lacks(request.agent, `the tool ${request.tool}`);
      leaveToAnotherWorker(worker, error, GRACE_MS);
      return { error };
    }
    try {
      return await inTime(`The schema of ${tool.name}`, () => check(agent, tool, request), agent.hookTimeoutMs, signal);
    } catch (error) {
      signal.throwIfAborted();
      return { error: describeError(error) };
    }
  });
}

async function check(agent: Agent, tool: Tool, { as, value, maxChars = Infinity }: AnswerCheck): Result {
  const schema = 'wait' in tool.body ? tool.body.wait.result : undefined;
  const parsed = as === 'input' ? await tool.parse(value) : schema ? await parse(schema, value) : { value };
  if ('error' in parsed) return { error: `The ${as} does not fit ${tool.name}: ${describeError(parsed.error)}` };
  if (as === 'input') {
    const ignored = await ignoredField(tool, value, parsed.value);
    if (ignored !== undefined) return { error: `The input of ${tool.name} has no field ${JSON.stringify(ignored)}.` };
    const changed = isPlainJson(parsed.value) && changedNumber(value, parsed.value);
    return changed ? { error: `The edit is ambiguous, because the schema of ${tool.name} turns ${changed}.` } : {};
  }
  const result = toResult(parsed.value ?? undefined, maxChars);
  // A transform can make a value larger.
  const bytes = jsonBytes(result);
  if (bytes > 2 * MAX_WAIT_BYTES) return { error: tooLarge('The result', bytes, 2 * MAX_WAIT_BYTES) };
  const keepsValue = agent.wrapCall && isPlainJson(parsed.value) && jsonBytes(parsed.value) <= MAX_WAIT_BYTES;
  return { result, value: keepsValue ? parsed.value : undefined };
}

/**
 * An approval shows the input after its transforms, and an edit goes through them again. With one from dollars to
 * cents, a person who changed 500 to 400 would pay 40,000.
 */
function changedNumber(given: unknown, parsed: unknown): string | undefined {
  if (typeof given === 'number' && typeof parsed === 'number')
    return given === parsed ? undefined : `${given} into ${parsed}`;
  if (![given, parsed].every((each) => isRecord(each) || Array.isArray(each))) return undefined;
  return Object.entries(given as object)
    .map(([field, item]) => changedNumber(item, (parsed as Record<string, unknown>)[field]))
    .find(Boolean);
}

/**
 * Zod drops a field that it does not know. The call would run without a misspelt one, while the decision and Claude had
 * it. A transform can remove a field too, but then that field makes a difference to the result.
 */
async function ignoredField(tool: Tool, given: unknown, parsed: unknown): Promise<string | undefined> {
  for (const field of new Set(droppedFields(given, parsed))) {
    const json = JSON.stringify(given, (name, item: unknown) => (name === field ? undefined : item));
    const without = await tool.parse(JSON.parse(json ?? 'null'));
    if (!('error' in without) && isDeepStrictEqual(without.value, parsed)) return field;
  }
  return undefined;
}

function droppedFields(given: unknown, parsed: unknown): string[] {
  if (![given, parsed].every((each) => isRecord(each) || Array.isArray(each))) return [];
  return Object.entries(given as object).flatMap(([field, item]) => {
    if (Object.hasOwn(parsed as object, field)) return droppedFields(item, (parsed as Record<string, unknown>)[field]);
    return Array.isArray(given) ? [] : [field];
  });
}

async function findTool(agent: Agent, request: AnswerCheck, signal: AbortSignal): Promise<Tool | undefined> {
  const isWanted = ({ name }: Tool): boolean => name === request.tool;
  const source = agent.sources.find(({ name }) => request.tool.startsWith(`${name}__`));
  if (!source || agent.tools.some(isWanted)) return agent.tools.find(isWanted);
  const context = await parseContext(agent, request.context);
  const listed = 'value' in context ? await source.list(signal, context.value).catch(() => []) : [];
  return listed.find(isWanted);
}
