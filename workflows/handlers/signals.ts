// What each signal does. Any client can send any payload, and a handler that threw would fail every
// later workflow task. So each handler checks its payload, and ignores one that it cannot use.
import { workflowInfo } from '@temporalio/workflow';
import type { Signal, Signals } from '../../protocol/internal/signals';
import { MAX_HISTORY_BYTES } from '../../protocol/limits';
import { isRecord } from '../../protocol/messages';
import type { Page } from '../../protocol/pages';
import { hasFix } from '../runtime/fixes';
import { signalIfOpen } from '../runtime/signals';
import type { Conversation } from '../state/conversation';
import { showDetails } from '../state/status';
import { resume } from '../step/blocked';
import { parentIdOf } from '../step/step';
import { storeAnswer, toAnswer } from './answers';
import { receiveMessage } from './messages';
import { receiveStop } from './stop';

export const SIGNAL_DESCRIPTIONS: Record<keyof Signals, string> = {
  send: 'Send a message: { "message": "...", "messageId"?: "...", "steer"?: true }',
  stop: 'Stop the running turn, or the turn of { "messageId": "..." }',
  resume: 'Try a blocked turn again now',
  close: 'Take no more messages, and end when the stored ones are answered',
  resolve: 'Store the result of a waiting call: { "id": "...", "value": ... }',
  reject: 'Store the failure of a waiting call: { "id": "...", "message": "..." }',
  page: 'Internal: part of a large value',
  progress: 'Internal: a call has begun to report progress',
  escalate: "Internal: a sub-agent's call waits",
  finish: "Internal: the work of a sub-agent's waiting call has ended",
  blocked: 'Internal: a sub-agent is blocked, or no longer is',
  listed: "Internal: a sub-agent's wait has begun",
  verdict: "Internal: how a sub-agent's wait has ended",
};

export function applySignal(conversation: Conversation, { name, payload }: Signal): void {
  switch (name) {
    case 'send':
      receiveMessage(conversation, payload);
      return showDetails(conversation);
    case 'stop':
      return receiveStop(conversation, isRecord(payload) ? payload : {});
    case 'resume':
      return resume(conversation);
    case 'close':
      return conversation.requestClose();
    case 'resolve':
    case 'reject':
      return storeAnswer(conversation, toAnswer(name, payload));
    case 'finish':
      if (isRecord(payload) && isResult(payload.result)) receiveFinish(conversation, payload);
      return;
    case 'progress':
      return;
    case 'page':
      if (isRecord(payload)) receivePage(conversation, payload);
      return;
    case 'escalate': {
      const request = conversation.uploads.tryTake(payload?.request);
      if (!request?.approval || typeof payload.childId !== 'string') return;
      const subAgent = conversation.subAgents.get(payload.childId);
      if (subAgent) subAgent.escalate(request);
      // After a reset, Temporal repeats the signals of a sub-agent that this run never started. It would wait for ever.
      else if (hasFix('orphans')) void signalIfOpen(payload.childId, 'stop');
      return;
    }
    case 'blocked':
      if (isRecord(payload)) noteBlockedSubAgent(conversation, payload);
      return;
    case 'listed':
      if (isRecord(payload) && conversation.state.start.delegation) conversation.waits.noteListedAbove(payload.id);
      return;
    case 'verdict':
      if (isRecord(payload) && conversation.state.start.delegation) conversation.waits.receiveFromParent(payload);
      return;
    default:
      return name satisfies never;
  }
}

/**
 * An activity first sends an empty page, and then asks whether its upload was admitted.
 * That way, a value for which there is no room adds nothing to the history.
 */
function receivePage({ uploads, resultAllowance }: Conversation, page: Page): void {
  const { key, bytes, offset, text, call } = page;
  if (typeof key !== 'string' || typeof text !== 'string') return;
  if (!uploads.hasBegun(key)) {
    if (offset !== 0) return;
    if (text === '' && workflowInfo().historySize + bytes > MAX_HISTORY_BYTES) return;
    if (call !== undefined && !resultAllowance.admit(call, bytes)) return;
  }
  uploads.addPage(page);
}

function isResult(result: unknown): boolean {
  const content = isRecord(result) && result.content;
  return typeof content === 'string' || (Array.isArray(content) && content.every(isRecord));
}

function receiveFinish(conversation: Conversation, answer: Signals['finish']): void {
  const parentId = parentIdOf(conversation);
  if (parentId) void signalIfOpen(parentId, 'finish', answer);
  else if (conversation.waits.waiting.some(({ id }) => id === answer.id))
    conversation.waits.addAnswer({ ...answer, type: 'finish' });
}

function noteBlockedSubAgent({ subAgents, journal, turn }: Conversation, payload: Signals['blocked']): void {
  if (!subAgents.get(payload.childId) || !turn) return;
  const reason = typeof payload.reason === 'string' ? payload.reason : undefined;
  if (reason !== undefined) journal.log(turn.id, { type: 'blocked', step: turn.steps, reason });
  subAgents.setBlocked(payload.childId, reason);
}
