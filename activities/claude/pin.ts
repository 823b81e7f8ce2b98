import { parse } from '../../agent/schema';
import { assertDistinctNames } from '../../agent/toolbox';
import type { Tool } from '../../agent/types';
import type { Blocked, Failed, Pinned } from '../../protocol/internal/activities';
import type { Claim } from '../../protocol/internal/signals';
import type { Parcel } from '../../protocol/pages';
import type { FailureCode } from '../../protocol/public';
import { heartbeating, untilAborted } from '../runtime/heartbeat';
import { describeError } from '../runtime/retry';
import { emptyPrompt } from '../runtime/transcript-cache';
import type { Host } from '../runtime/worker-state';
import { deliver } from '../runtime/workflow-link';
import { definitionOf } from './definition';

/** Reads the agent's definition for the workflow to record, and checks the context against it. */
export async function pin(host: Host, { agent: name, context }: Claim): Promise<Parcel<Pinned | Blocked | Failed>> {
  const failed = (code: FailureCode, message: string): Failed => ({
    type: 'failed',
    problem: { code, message },
    sealed: host.sealed,
  });
  const agent = host.agents.get(name);
  if (!agent) {
    return {
      value: failed(
        'unknown_agent',
        `No agent is named ${JSON.stringify(name)}. This worker serves: ${[...host.agents.keys()].join(', ')}.`,
      ),
    };
  }

  return heartbeating(host, async ({ signal }) => {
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
    const definition = definitionOf(host, agent, listed);
    const pinned: Pinned = { type: 'pinned', definition, mark: host.cache.save(emptyPrompt(definition)) };
    return deliver<Pinned | Failed>(
      pinned,
      failed('too_large', "The workflow's history has no room for the agent's definition."),
    );
  });
}
