// What a page asks for when it posts. Of the history in its body, only one message is looked at.
import type { Content } from '../client';
import { checkMessageId } from '../protocol/input-checks';
import { isRecord } from '../protocol/messages';
import { HttpError } from './errors';
import type { Posted } from './posted';
import { turnIdOf, type ChatMessage } from './ui-messages';
import { contentOf } from './user-message';

type Submission =
  | { type: 'message'; id: string; content: Content; replaces: boolean }
  /** The page's copy of a reply, with the user's answers in its tool parts. */
  | { type: 'answers'; reply: ChatMessage };

export async function submissionIn(body: Posted): Promise<Submission> {
  const trigger = body.text('trigger') ?? 'submit-message';
  const regenerates = trigger === 'regenerate-message';
  if (!regenerates && trigger !== 'submit-message')
    throw new HttpError(400, 'The "trigger" must be submit-message or regenerate-message.');
  const named = regenerates ? undefined : body.text('messageId');
  const posted = body.message(named);
  if (!isMessage(posted)) throw new HttpError(400, 'The body needs a message with an "id", a "role" and "parts".');

  const { id, role, parts } = posted;
  const isReply = turnIdOf(id) !== id;
  if (checkMessageId(turnIdOf(id)) || isReply !== (role === 'assistant'))
    throw new HttpError(400, 'A message of that role cannot have that id.');
  if (!isReply)
    return { type: 'message', id, content: await contentOf(parts), replaces: regenerates || named !== undefined };
  if (regenerates) throw new HttpError(400, 'Only a reply to a message of yours can be regenerated.');
  return { type: 'answers', reply: posted };
}

function isMessage(value: unknown): value is ChatMessage {
  return (
    isRecord(value) &&
    typeof value.id === 'string' &&
    (value.role === 'user' || value.role === 'assistant') &&
    Array.isArray(value.parts) &&
    value.parts.every((part) => isRecord(part) && typeof part.type === 'string')
  );
}
