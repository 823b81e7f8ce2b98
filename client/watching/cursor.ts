// A follower's place in a conversation, as the text that callers hold.
import { z } from 'zod';
import { AgentError } from '../../protocol/agent-error';

const position = z.number().nonnegative();
const place = z.strictObject({
  /** Tells the conversation from an earlier one with the same id. */
  origin: z.string(),
  /** The latest entry that the reader has been told of. */
  seq: position,
  /** How many events of that entry it has yet to be told. */
  untold: position.optional(),
  /** The turns that can still change begin with this entry or later. */
  from: position,
  /** The turns that begin with this entry or later have changes that it has yet to be told. */
  owed: position.optional(),
  /** It has been shown part of this step's text. */
  step: position.optional(),
});

export type Place = z.infer<typeof place>;

export function toCursor(at: Place): string {
  return Buffer.from(JSON.stringify(at)).toString('base64url');
}

export function fromCursor(cursor: string): Place {
  try {
    return place.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch (cause) {
    throw new AgentError({ code: 'invalid_input', message: '`after` must be the cursor of a change.' }, { cause });
  }
}

export function staleCursor(): AgentError {
  const message = 'The cursor is from a conversation that has been deleted or reset. Follow again without `after`.';
  return new AgentError({ code: 'forgotten', message });
}
