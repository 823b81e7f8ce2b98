// What every call that waits has in common: one record, one expiry, and one way up from a sub-agent. Only the top-level
// workflow takes answers, since that is the one that people and webhooks know.
import { condition, getExternalWorkflowHandle, log, workflowInfo } from '@temporalio/workflow';
import type { Signals } from '../../protocol/internal/signals';
import { idOf, type Answer, type Settlement, type Verdict, type WaitRequest } from '../../protocol/internal/waits';
import type { Decision } from '../../protocol/public';
import { errorResult } from '../../protocol/results';
import { runActivity } from '../runtime/activities';
import { signalPages } from '../runtime/signals';
import type { Conversation } from '../state/conversation';
import { callOf, type Wait } from '../state/waits';

interface Escalation<T> {
  parentId: string;
  request: WaitRequest;
  /** Called once the conversation at the top takes answers to the call, unless its verdict has come already. */
  onListed?: () => unknown;
  take: (verdict: Verdict) => T;
}

/** Passes a sub-agent's request up, and returns what `take` makes of the verdict that comes down. */
export async function askParent<T>({ waits }: Conversation, escalation: Escalation<T>): Promise<T> {
  const { parentId, request, onListed, take } = escalation;
  const id = idOf(request);
  const parent = getExternalWorkflowHandle(parentId);
  const payload: Signals['escalate'] = {
    childId: workflowInfo().workflowId,
    request: await signalPages(parent, request),
  };
  await parent.signal('escalate', payload);
  if (onListed) {
    await condition(() => waits.isListedAbove(id) || waits.hasFromParent(id));
    if (!waits.hasFromParent(id)) onListed();
  }
  await condition(() => waits.hasFromParent(id));
  return take(waits.takeFromParent(id));
}

/**
 * Checks the answers one by one as they come, until one is accepted or the wait expires. `onEnd` runs however the wait
 * ends, and one `await` sooner than the caller's own code would.
 */
export async function untilVerdict(
  conversation: Conversation,
  wait: Readonly<Wait>,
  onEnd?: () => void,
): Promise<Decision | Settlement> {
  const call = callOf(wait);
  const isApproval = !('waiting' in wait.request);
  const summary = `${isApproval ? 'Approval of' : 'Waiting for'} ${call.tool}`;
  try {
    while (!wait.verdict) {
      const { expiresAt } = call;
      const hasNews = (): boolean => !!wait.verdict || wait.answers.length > 0 || call.expiresAt !== expiresAt;
      let isDue = false;
      if (expiresAt === undefined) await condition(hasNews);
      else if (!hasNews()) {
        const hadNews = await condition(hasNews, Math.max(Date.parse(expiresAt) - Date.now(), 1), { summary });
        const wasAdvanced = call.expiresAt !== expiresAt;
        isDue = !hadNews || (wasAdvanced && Date.parse(call.expiresAt ?? '') <= Date.now());
      }
      if (wait.verdict) break;
      // An answer that was stored while no worker ran goes before the expiry that passed meanwhile.
      if (wait.answers[0]) await consider(conversation, wait, wait.answers[0]);
      else if (isDue && isApproval) conversation.waits.decide({ id: call.id }, 'expired');
      else if (isDue) conversation.waits.settle({ id: call.id, verdict: 'expired' });
    }
    return wait.verdict as Decision | Settlement;
  } finally {
    onEnd?.();
  }
}

async function consider({ waits, state }: Conversation, wait: Readonly<Wait>, answer: Answer): Promise<void> {
  const { id, agent, tool } = callOf(wait);
  if (answer.type === 'reject') {
    const result = errorResult(`The call was rejected: ${answer.message}`);
    return waits.settle({ id, verdict: 'rejected', result }, answer);
  }
  if (answer.type === 'finish') {
    const { result, value } = answer;
    return waits.settle({ id, verdict: result.isError ? 'rejected' : 'resolved', result, value });
  }
  const subject = { agent, tool, context: state.start.context };
  const checked = await runActivity(
    'claudeAgent.checkAnswer',
    answer.type === 'edit'
      ? { ...subject, as: 'input', value: answer.input }
      : { ...subject, as: 'result', value: answer.value, maxChars: (wait.request as { maxChars: number }).maxChars },
    { summary: `Check the ${answer.type === 'edit' ? 'edited input' : 'result'} of ${tool}` },
  );
  if ('error' in checked) {
    log.warn('Refused an answer to a waiting call', { id, tool });
    waits.refuse(answer, checked.error);
  } else if (answer.type === 'edit') waits.decide(answer, 'approved', answer.input);
  else if (checked.result)
    waits.settle({ id, verdict: 'resolved', result: checked.result, value: checked.value }, answer);
}
