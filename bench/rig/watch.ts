import type { Turn } from 'durable-claude/client';
import { now, type Piece } from './lateness';

/** Does what a chat page does: reads a turn's events to the end, and then its result. */
export async function watch(turn: Turn, signal?: AbortSignal): Promise<{ answer: string; read: Piece[] }> {
  const read: Piece[] = [];
  for await (const event of turn.events({ signal })) {
    if (event.type === 'text') read.push({ text: event.text, at: now() });
  }
  return { answer: (await turn.result({ signal })).text, read };
}
