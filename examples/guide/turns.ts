import type { Content, Conversation } from 'durable-claude/client';

export async function showChat(chat: Conversation, show: (who: string, content: Content) => void): Promise<void> {
  // #region read
  for (const turn of await chat.turns({ limit: 20 })) {
    if (turn.origin === 'user') show('User', turn.message);
    for (const step of turn.steps) if (step.text) show('Claude', step.text);
    if (turn.status === 'stopped') show('Note', 'Stopped');
  }
  // #endregion
}

export async function edit(chat: Conversation, turnId: string, edited: string): Promise<string> {
  // #region edit
  await chat.rewind(turnId);
  const turn = await chat.send(edited, { messageId: turnId });
  // #endregion
  return (await turn.result()).text;
}

export async function lengthOfFirstRequest(chat: Conversation, turnId: string): Promise<number> {
  // #region request
  const { messages } = await chat.request(turnId, 1);
  // #endregion
  return messages.length;
}
