// A call that passes the conversation to another agent. The next step adopts that agent's definition.
import { log } from '@temporalio/workflow';
import type { ToolResult } from '../../protocol/internal/activities';
import { MAX_HAND_OFFS } from '../../protocol/limits';
import { errorResult } from '../../protocol/results';
import { loadUpgrade } from '../step/pinning';
import type { Step } from '../step/step';

export async function handOff({ conversation, definition, turn, number }: Step, to: string): Promise<ToolResult> {
  if (turn.handOffSteps?.includes(number)) return errorResult('Another call in this reply hands the conversation off.');
  if (turn.countHandOff(number) > MAX_HAND_OFFS)
    return errorResult(`The conversation has been handed off ${MAX_HAND_OFFS} times in this turn. Answer it yourself.`);
  const pinned = await loadUpgrade(conversation, { agent: to });
  if (pinned.type !== 'pinned') {
    // The reason may quote the context, which Claude must not see.
    const code = pinned.type === 'failed' ? pinned.problem.code : pinned.type;
    log.warn('A hand-off failed. The activity "Load the agent" has the reason', { to, code });
    return errorResult(`The agent "${to}" cannot take this conversation (${code}). It stays with you.`);
  }
  conversation.setUpgrade(pinned);
  turn.keepWithin(definition.limits);
  conversation.journal.log(turn.id, { type: 'hand_off', step: number, from: conversation.state.start.agent, to });
  return {
    type: 'result',
    content: `The conversation was handed to "${to}". You are that agent now: go on from here.`,
  };
}
