import type { IncomingMessage } from 'node:http';
import type { AgentClient, Conversation } from 'durable-claude/client';
import { z } from 'zod';
import type { support } from './agent';
import { chatEvents } from './chat-events';
import { conversationIdOf } from './conversation-id';
import { readJson, sendEvents, sendJson, type Route } from './http';
import { signedIn } from './sessions';

const MessageId = z.string().min(1).max(100);
const NewMessage = z.object({ messageId: MessageId, text: z.string().trim().min(1).max(4000) });

export function customerRoutes(agents: AgentClient): Route[] {
  // #region conversation
  function chatOf(request: IncomingMessage, chatId: string): Conversation {
    const customerId = signedIn(request, 'customer');
    const id = conversationIdOf(customerId, chatId);
    return agents.conversation<typeof support>('support', { id, context: { customerId } });
  }
  // #endregion

  return [
    {
      method: 'POST',
      path: /^\/api\/chats\/([\w-]{1,64})\/messages$/,
      async handle(request, response, chatId) {
        const chat = chatOf(request, chatId);
        const { text, messageId } = await readJson(request, NewMessage);
        // The page makes the id, so it can send again when it never hears the answer.
        await chat.send(text, { messageId });
        sendJson(response, 202, { messageId });
      },
    },
    {
      method: 'GET',
      path: /^\/api\/chats\/([\w-]{1,64})\/events$/,
      async handle(request, response, chatId) {
        const chat = chatOf(request, chatId);
        await sendEvents(response, (signal) => chatEvents(chat, signal));
      },
    },
    {
      method: 'POST',
      path: /^\/api\/chats\/([\w-]{1,64})\/stop$/,
      async handle(request, response, chatId) {
        const chat = chatOf(request, chatId);
        // The page names the turn that it shows, so a second click cannot stop the next one.
        const { turnId } = await readJson(request, z.object({ turnId: MessageId }));
        await chat.turn(turnId).stop();
        sendJson(response, 202, {});
      },
    },
  ];
}
