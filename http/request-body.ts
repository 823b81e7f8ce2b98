// Reads what the page posts. Of the history in it, only one message is looked at.
import type { Content } from '../client';
import { checkMessageId } from '../protocol/input-checks';
import { formatBytes } from '../protocol/limits';
import { isRecord } from '../protocol/messages';
import { HttpError } from './errors';
import { turnIdOf, type ChatMessage } from './ui-messages';
import { contentOf } from './user-message';

type Submission =
  | { type: 'message'; id: string; content: Content; replaces: boolean }
  /** The page's copy of a reply, with the user's answers in its tool parts. */
  | { type: 'answers'; reply: ChatMessage };

/** Room for the largest message, which is 8 MB, and for the text of the history that a stock page posts with it. */
const MAX_BODY_BYTES = 10 * 2 ** 20;

/** An empty body counts as `{}`. */
export async function readJson(request: Request): Promise<Record<string, unknown>> {
  // Another site can make a browser post a form with the user's cookies, but JSON only with the server's consent.
  const isJson = /^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '');
  const notJson = new HttpError(415, 'The content type must be application/json.');
  if (!isJson && /^(cross|same)-site$/.test(request.headers.get('sec-fetch-site') ?? '')) throw notJson;
  const bytes = await readBytes(request);
  if (bytes.length === 0 && Number(request.headers.get('content-length')) > 0)
    throw new Error("The request's body has already been read. Put chatHandler before middleware that parses it.");
  if (bytes.length === 0) return {};
  if (!isJson) throw notJson;
  try {
    const body: unknown = JSON.parse(bytes.toString());
    if (isRecord(body)) return body;
  } catch {
    // Refused below.
  }
  throw new HttpError(400, 'The body must be a JSON object.');
}

async function readBytes({ headers, body }: Request): Promise<Buffer> {
  const tooLarge = new HttpError(413, `The request is larger than ${formatBytes(MAX_BODY_BYTES)}.`);
  if (Number(headers.get('content-length')) > MAX_BODY_BYTES) throw tooLarge;
  const chunks: Uint8Array[] = [];
  let total = 0;
  // Cancelling the body would close the connection before the refusal is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    total += (chunk as Uint8Array).length;
    if (total > MAX_BODY_BYTES) throw tooLarge;
    chunks.push(chunk as Uint8Array);
  }
  return Buffer.concat(chunks);
}

/** Pages that leave the history out send `message` in place of `messages`. */
export function submissionIn({ messages, message, messageId, trigger }: Record<string, unknown>): Submission {
  const regenerates = trigger === 'regenerate-message';
  if (!regenerates && trigger != null && trigger !== 'submit-message')
    throw new HttpError(400, 'The "trigger" must be submit-message or regenerate-message.');
  const all: unknown[] = Array.isArray(messages) ? messages : [message];
  const isNamed = !regenerates && messageId != null;
  const posted = isNamed ? all.findLast((each) => isRecord(each) && each.id === messageId) : all.at(-1);
  if (!isMessage(posted)) throw new HttpError(400, 'The body needs a message with an "id", a "role" and "parts".');

  const isReply = turnIdOf(posted.id) !== posted.id;
  if (checkMessageId(turnIdOf(posted.id)) || isReply !== (posted.role === 'assistant'))
    throw new HttpError(400, 'A message of that role cannot have that id.');
  if (!isReply)
    return { type: 'message', id: posted.id, content: contentOf(posted.parts), replaces: regenerates || isNamed };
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
