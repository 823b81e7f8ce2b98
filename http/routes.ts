// What each route does, once the request has been authorized.
import type { Content, Conversation } from '../client';
import { MAX_TITLE_LENGTH } from '../protocol/limits';
import { textOf } from '../protocol/messages';
import { cutText } from '../protocol/pages';
import { giveAnswers } from './answers';
import { HttpError, ignoring } from './errors';
import { eventStream } from './event-stream';
import { readHistory } from './history';
import type { ChatAccess, Settings } from './options';
import type { Posted } from './posted';
import { replayReplies, streamReply } from './reply-stream';
import { rewindUnlessRisky } from './rewinding';
import { currentTurns, readSnapshot } from './snapshot';
import { submissionIn } from './submission';
import { turnIdOf, type ChatMessage } from './ui-messages';

export interface Visit {
  request: Request;
  body: Posted;
  chat: Conversation;
  access: ChatAccess;
  settings: Settings;
}

export const NO_STORE = { 'cache-control': 'no-store' };
/** How long a stored message waits for a worker to refuse it with a status. After that, the stream would say so. */
const REFUSAL_MS = 2000;

export async function submit(visit: Visit): Promise<Response> {
  const { request, body, chat, access, settings } = visit;
  const { agents, agent, timeout } = settings;
  const submission = await submissionIn(body);
  if (submission.type === 'answers') return answer(visit, submission.reply);

  const { id, content, replaces } = submission;
  if (replaces && !settings.allowRewind) throw new HttpError(403, 'Messages in this chat cannot be changed.');
  // Before the rewind, so that the turns are kept if the application's function throws.
  const title = titleOf(access, content);
  // A page also regenerates to retry a message that never arrived.
  if (replaces) await rewindUnlessRisky(agents, chat, id, { timeout }).catch(ignoring('not_found'));
  const titled = agents.conversation(agent, {
    id: chat.id,
    context: access.context,
    ...(access.owner !== undefined && { owner: access.owner }),
    title,
  });
  await titled.send(content, { messageId: id, timeout });
  const first = await readSnapshot(chat, id, { timeout: REFUSAL_MS }).catch(ignoring('timeout'));
  return eventStream(request, settings, (signal) => streamReply({ chat, settings, signal }, id, first));
}

function titleOf({ title }: ChatAccess, content: Content): string | undefined {
  const text = typeof title === 'function' ? title(textOf(content)) : title;
  // It is often made from the user's words, whose length must not get their message refused.
  return text ? cutText(text, MAX_TITLE_LENGTH).toWellFormed() : undefined;
}

async function answer({ request, chat, access, settings }: Visit, reply: ChatMessage): Promise<Response> {
  const { timeout } = settings;
  const turnId = turnIdOf(reply.id);
  const before = await readSnapshot(chat, turnId, { timeout });
  if (!before) throw new HttpError(404, 'There is no such message.');
  await giveAnswers(chat, before.waits, reply, settings, { timeout, by: access.owner });
  const after = await readSnapshot(chat, turnId, { timeout });
  return eventStream(request, settings, (signal) => streamReply({ chat, settings, signal }, turnId, after, reply));
}

/** Replays the latest turn even if it is over, since the page may have only the half that came before it left. */
export async function resume({ request, chat, settings }: Visit): Promise<Response> {
  const turns = await currentTurns(chat, { timeout: settings.timeout });
  if (turns.length === 0) return new Response(null, { status: 204, headers: NO_STORE });
  return eventStream(request, settings, (signal) => replayReplies({ chat, settings, signal }, turns));
}

export async function history({ request, chat, settings }: Visit): Promise<Response> {
  const messages = await readHistory(chat, new URL(request.url).searchParams, settings, { timeout: settings.timeout });
  return Response.json({ messages }, { headers: NO_STORE });
}

/** Stops the turn of `messageId`, or else the one that runs. */
export async function stop({ body, chat, settings: { timeout } }: Visit): Promise<Response> {
  const messageId = body.text('messageId');
  // Stopping a call's outcome in the queue would keep it from Claude, and that is not the end user's to decide.
  const open = (await currentTurns(chat, { timeout })).filter(
    ({ status, origin }) => status === 'running' || (status === 'queued' && origin === 'user'),
  );
  const turn = messageId === undefined ? open[0] : open.find(({ id }) => id === turnIdOf(messageId));
  if (turn) await chat.turn(turn.id).stop({ timeout });
  return new Response(null, { status: 204 });
}
