// What Claude was sent for one step, and what it answered.
import type { Conversation, Message, WaitOptions } from '../client';

export interface Exchange {
  request: Awaited<ReturnType<Conversation['request']>>;
  /** As it is stored. Absent if the reply was empty, or is not whole. */
  reply?: Message;
}

export async function readStep(chat: Conversation, turnId: string, step: number, wait: WaitOptions): Promise<Exchange> {
  const [request, transcript] = await Promise.all([chat.request(turnId, step, wait), chat.transcript(wait)]);
  // A request holds the transcript up to its reply.
  const next = transcript[request.messages.length];
  return { request, reply: next?.role === 'assistant' ? next : undefined };
}
