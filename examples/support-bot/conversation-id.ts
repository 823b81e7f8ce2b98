// The customer is part of the id, so a request can only ever name a conversation of its own.

/** `chatId` comes from the page, and holds no dot. */
export function conversationIdOf(customerId: string, chatId: string): string {
  return `support.${customerId}.${chatId}`;
}

export function customerOf(conversationId: string): string | undefined {
  return /^support\.(.+)\.[^.]+$/.exec(conversationId)?.[1];
}
