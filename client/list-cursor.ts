// A place in the list of conversations. It stays valid when its own row has changed or is gone.
import { AgentError } from '../protocol/agent-error';

export interface Place {
  startedAt: Date;
  id: string;
}

export function newestFirst(one: Place, other: Place): number {
  return other.startedAt.getTime() - one.startedAt.getTime() || Number(one.id > other.id) - Number(one.id < other.id);
}

export function cursorAt({ startedAt, id }: Place): string {
  return Buffer.from(`${startedAt.getTime()} ${id}`).toString('base64url');
}

export function readCursor(cursor: unknown): Place {
  const text = typeof cursor === 'string' ? Buffer.from(cursor, 'base64url').toString() : '';
  const [, time, id] = /^(\d{1,13}) (.+)$/s.exec(text) ?? [];
  if (id !== undefined) return { startedAt: new Date(Number(time)), id };
  throw new AgentError({ code: 'invalid_input', message: 'cursor must be the cursor of a row that list gave.' });
}
