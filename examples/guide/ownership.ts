import type { AgentClient, ConversationSummary } from 'durable-claude/client';

export async function beginChat(agents: AgentClient, userId: string, id: string): Promise<void> {
  // #region begin
  const chat = agents.conversation('support', { id, owner: userId, title: 'A late order' });
  await chat.send('Where is my order?');
  // #endregion
}

// #region page
export async function pageOfChats(
  agents: AgentClient,
  userId: string,
  cursor?: string,
): Promise<{ chats: ConversationSummary[]; next?: string }> {
  const chats = await agents.list({ owner: userId, limit: 20, cursor });
  return { chats, next: chats.length === 20 ? chats.at(-1)?.cursor : undefined };
}
// #endregion

export async function eraseUser(agents: AgentClient, userId: string): Promise<void> {
  // #region erase
  const chats = await agents.list({ owner: userId });
  await Promise.all(chats.map(({ id }) => agents.get(id).delete()));
  // #endregion
}
