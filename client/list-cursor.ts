// A place in the list of conversations. It stays valid when its own row has changed or is gone.
import { AgentError } from '../protocol/agent-error';

export interface Place {
  startedAt: Date;
  id: string;
}

export interface Cursor extends Place {
  /** When the first row of the first page began. A run that began later is no part of this list. */
  newest: Date;
}

export function newestFirst(one: Place, other: Place): number {
  return other.startedAt.getTime() - one.startedAt.getTime() || Number(one.id > other.id) - Number(one.id < other.id);
}

export function cursorAt({ newest, startedAt, id }: Cursor): string {
  return Buffer.from(`${newest.getTime()} ${startedAt.getTime()} ${id}`).toString('base64url');
}

export function readCursor(cursor: unknown): Cursor {
  const text = typeof cursor === 'string' ? Buffer.from(cursor, 'base64url').toString() : '';
  const [, newest, time, id] = /^(\d{1,13}) (\d{1,13}) (.+)$/s.exec(text) ?? [];
  if (id !== undefined) return { newest: new Date(Number(newest)), startedAt: new Date(Number(time)), id };
  throw new AgentError({ code: 'invalid_input', message: 'cursor must be the cursor of a row that list gave.' });
}
