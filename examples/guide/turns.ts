import type { Content, Conversation, TurnRecord } from 'durable-claude/client';

export async function showChat(chat: Conversation, show: (who: string, content: Content) => void): Promise<void> {
  // #region read
  for (const turn of await chat.turns({ limit: 20 })) {
    if (turn.origin === 'user') show('User', turn.message);
    for (const step of turn.steps) if (step.text) show('Claude', step.text);
    if (turn.status === 'stopped') show('Note', 'Stopped');
  }
  // #endregion
}

export async function keepDrawn(
  chat: Conversation,
  draw: (turns: TurnRecord[]) => void,
  signal?: AbortSignal,
): Promise<void> {
  const turns = new Map<string, TurnRecord>();
  // #region follow
  for await (const change of chat.follow({ limit: 20, signal })) {
    if (change.type === 'turn') turns.set(change.turn.id, change.turn);
    if (change.type === 'dropped') for (const id of change.ids) turns.delete(id);
    if (change.type === 'current') draw([...turns.values()]);
  }
  // #endregion
}

export async function edit(chat: Conversation, turnId: string, edited: string): Promise<string> {
  // #region edit
  const turn = await chat.send(edited, { replace: turnId });
  // #endregion
  return (await turn.result()).text;
}

export async function lengthOfFirstRequest(chat: Conversation, turnId: string): Promise<number> {
  // #region request
  const { messages } = await chat.request(turnId, 1);
  // #endregion
  return messages.length;
}
