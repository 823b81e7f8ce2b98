import { AgentError, type AgentClient, type Turn } from 'durable-claude/client';
import type { support } from '../support-bot/agent';

export async function ask(agents: AgentClient, customerId: string, requestId: string): Promise<string> {
  // #region send
  const chat = agents.conversation<typeof support>('support', { id: `chat-${customerId}`, context: { customerId } });
  const turn = await chat.send('Where is my order?', { messageId: requestId });
  const { text } = await turn.result({ timeout: '2m' });
  // #endregion
  return text;
}

export async function follow(turn: Turn, show: (text: string) => void): Promise<void> {
  // #region events
  const textOfStep: string[] = [];
  for await (const event of turn.events()) {
    if (event.type === 'text') textOfStep[event.step] = (textOfStep[event.step] ?? '') + event.text;
    if (event.type === 'retry') textOfStep[event.step] = '';
    show(textOfStep.filter(Boolean).join('\n\n'));
  }
  // #endregion
}

export async function answerOrExcuse(turn: Turn): Promise<string> {
  // #region errors
  try {
    return (await turn.result()).text;
  } catch (error) {
    if (error instanceof AgentError && error.code === 'step_limit') return `I got this far: ${error.text}`;
    throw error;
  }
  // #endregion
}

export async function approveSmallRefunds(agents: AgentClient, isSmall: (input: unknown) => boolean): Promise<void> {
  // #region decide
  for (const { id } of await agents.list({ status: 'needs_approval' })) {
    const chat = agents.get(id);
    for (const approval of (await chat.state()).approvals) {
      if (isSmall(approval.input)) await chat.approve(approval.id, { by: 'refund-policy' });
      else await chat.deny(approval.id, { by: 'refund-policy', reason: 'Over the limit' });
    }
  }
  // #endregion
}
