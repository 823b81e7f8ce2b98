// `fallbackModels`. The activity says when a model is no use, and the rest of the turn then goes to the next.
import { log } from '@temporalio/workflow';
import type { ClaudeRequest } from '../../protocol/internal/activities';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import type { Step } from './step';

function nextModel({ state }: Conversation, { fallback }: Turn): string | undefined {
  const models = state.pin.definition?.fallbackModels ?? [];
  return models[fallback === undefined ? 0 : models.lastIndexOf(fallback) + 1];
}

export function claudeRequestOf(conversation: Conversation, turn: Turn): ClaudeRequest {
  const { start, pin } = conversation.state;
  return {
    agent: start.agent,
    model: turn.fallback ?? pin.definition?.request.model,
    canFallBack: nextModel(conversation, turn) === undefined ? undefined : true,
    tenant: pin.definition?.asksWithContext && { context: start.context },
  };
}

/** Says whether there was another model. */
export function fallBack({ conversation, definition, turn, number }: Step, reason: string): boolean {
  const to = nextModel(conversation, turn);
  if (to === undefined) return false;
  const from = turn.fallback ?? definition.request.model;
  turn.setFallback(to);
  conversation.journal.log(turn.id, { type: 'fallback', step: number, from, to, reason });
  log.warn('Falling back to another model', { turnId: turn.id, from, to });
  return true;
}
