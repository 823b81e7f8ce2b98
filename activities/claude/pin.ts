import { parse } from '../../agent/schema';
import { assertDistinctNames } from '../../agent/toolbox';
import type { Tool } from '../../agent/types';
import type { Activities, Blocked, Failed, Pinned } from '../../protocol/internal/activities';
import { DEFAULT_BLOCKED_FOR_MS } from '../../protocol/limits';
import type { Parcel } from '../../protocol/pages';
import type { FailureCode } from '../../protocol/public';
import { withHeartbeats } from '../runtime/heartbeat';
import { describeError } from '../runtime/retry';
import { emptyTranscript } from '../runtime/transcript-cache';
import { untilAborted } from '../runtime/until-aborted';
import type { WorkerState } from '../runtime/worker-state';
import { toParcel } from '../runtime/workflow-access';
import { definitionOf } from './definition';

/** Reads the agent's definition for the workflow to record, and checks the context against it. */
export async function pin(
  worker: WorkerState,
  { agent: name, context, waitForAgent }: Parameters<Activities['claudeAgent.pin']>[0],
): Promise<Parcel<Pinned | Blocked | Failed>> {
  const failed = (code: FailureCode, message: string): Failed => ({
    type: 'failed',
    problem: { code, message },
    sealed: worker.sealed,
  });
  const agent = worker.agents.get(name);
  if (!agent) {
    const reason = `No agent is named ${JSON.stringify(name)}. This worker serves: ${[...worker.agents.keys()].join(', ')}.`;
    return {
      value: waitForAgent
        ? { type: 'blocked', reason, limitMs: DEFAULT_BLOCKED_FOR_MS }
        : failed('unknown_agent', reason),
    };
  }

  return withHeartbeats(worker, async ({ signal }) => {
    const parsed = agent.context && (await parse(agent.context, context));
    if (parsed && 'error' in parsed)
      return { value: failed('invalid_context', `The context does not fit the agent "${name}": ${parsed.error}`) };

    const listed: { tool: Tool; source: string }[] = [];
    try {
      const lists = await untilAborted(signal, () => Promise.all(agent.sources.map((source) => source.list(signal))));
      for (const [index, { name: source }] of agent.sources.entries())
        listed.push(...(lists[index] ?? []).map((tool) => ({ tool, source })));
      assertDistinctNames([...agent.tools, ...agent.serverTools, ...listed.map(({ tool }) => tool)], 'tools');
    } catch (error) {
      signal.throwIfAborted();
      return { value: { type: 'blocked', reason: describeError(error), limitMs: agent.limits.blockedForMs } };
    }
    const definition = definitionOf(worker, agent, listed);
    const pinned: Pinned = { type: 'pinned', definition, mark: worker.cache.save(emptyTranscript(definition)) };
    return toParcel<Pinned | Failed>(
      pinned,
      failed('too_large', "The workflow's history has no room for the agent's definition."),
    );
  });
}
