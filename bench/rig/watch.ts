import type { Turn } from 'durable-claude/client';
import { now, type Piece } from './lateness';

/** Does what a chat page does: reads a turn's events to the end, and then its result. */
export async function watch(turn: Turn, signal?: AbortSignal): Promise<{ answer: string; read: Piece[] }> {
  let read: (Piece & { step: number })[] = [];
  for await (const event of turn.events({ signal })) {
    if (event.type === 'text') read.push({ step: event.step, text: event.text, at: now() });
    else if (event.type === 'retry') read = read.filter(({ step }) => step !== event.step);
  }
  return { answer: (await turn.result({ signal })).text, read };
}
