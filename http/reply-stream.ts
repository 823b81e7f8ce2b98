// The chunks of a reply, from what the page has until the turn ends or needs the user.
import { AgentError, type Conversation, type TurnRecord } from '../client';
import { isAboutContext, publicProblem } from './errors';
import { LiveTurn } from './live-turn';
import type { Settings } from './options';
import { PageCopy } from './page-copy';
import { replyOf } from './reply';
import { isOver, readSnapshot, snapshotOf, type Snapshot } from './snapshot';
import { replyIdOf, type ChatMessage, type ChatMetadata, type Chunk } from './ui-messages';

export interface Source {
  chat: Conversation;
  settings: Settings;
  signal: AbortSignal;
}

/** A stream outlasts a deploy or an outage, as its turn does. */
const PATIENCE = '1 year';

/** `first` is absent if no worker has answered yet. */
export async function* streamReply(
  source: Source,
  turnId: string,
  first?: Snapshot,
  posted?: ChatMessage,
): AsyncGenerator<Chunk> {
  const { error } = yield* replyChunks(source, turnId, first, posted);
  if (!error) return;
  const { chat, settings, signal } = source;
  // The page's copy of the error has lost its cause.
  if (isAboutContext(error)) await chat.turn(turnId).result({ signal }).catch(settings.onError);
  yield { type: 'error', errorText: error.message };
}

/** A page that resumes takes each `start` as another message, so the queued turns can follow the running one. */
export async function* replayReplies(source: Source, turns: TurnRecord[]): AsyncGenerator<Chunk> {
  const wait = { signal: source.signal, timeout: PATIENCE } as const;
  for (const [index, turn] of turns.entries()) {
    const first = index === 0 ? snapshotOf(source.chat, turn, wait) : readSnapshot(source.chat, turn.id, wait);
    const { status, error } = yield* replyChunks(source, turn.id, await first);
    if (status === 'waiting') return;
    // This chunk puts the whole page in a state of error, which an old failure must not do at every reload.
    if (error && !isOver(turn) && turn === turns.at(-1)) yield { type: 'error', errorText: error.message };
  }
}

async function* replyChunks(
  source: Source,
  turnId: string,
  first?: Snapshot,
  posted?: ChatMessage,
): AsyncGenerator<Chunk, ChatMetadata> {
  const page = new PageCopy(source.settings.aiVersion, posted);
  const status = first?.turn.status ?? 'queued';
  yield { type: 'start', messageId: replyIdOf(turnId), messageMetadata: { status } };
  const metadata = (yield* follow(source, turnId, page, first)) ?? (await endingWithoutRecord(source, turnId));
  yield* page.end();
  const reasons: Record<string, string> = { done: 'stop', waiting: 'tool-calls', failed: 'error' };
  if (metadata.status === 'stopped') yield { type: 'abort' };
  yield { type: 'finish', finishReason: reasons[metadata.status] ?? 'other', messageMetadata: metadata };
  return metadata;
}

/** Returns nothing if the turn is gone, or will never end. */
async function* follow(
  { chat, settings, signal }: Source,
  turnId: string,
  page: PageCopy,
  first?: Snapshot,
): AsyncGenerator<Chunk, ChatMetadata | undefined> {
  const read = (): Promise<Snapshot | undefined> => readSnapshot(chat, turnId, { signal, timeout: PATIENCE });
  let live: LiveTurn | undefined;
  let isLast = false;
  for (let snapshot = first ?? (await read()); snapshot;) {
    const { turn, waits } = snapshot;
    const reply = replyOf(snapshot, settings, live?.progress);
    const callIds = turn.steps.flatMap(({ calls }) => calls.map(({ id }) => id));
    yield* page.endCardsOtherThan(new Set([...callIds, ...waits.map(({ callId }) => callId)]));
    yield* page.update(reply);
    if (isOver(turn) || reply.questions.length > 0) return reply.metadata;
    if (isLast) return undefined;

    const step = reply.steps.at(-1);
    live ??= new LiveTurn(chat.turn(turnId), step?.number ?? 0, signal);
    let news;
    do
      if (step?.isLive)
        yield* page.showLive(live.step, settings.reasoning ? live.texts : { ...live.texts, reasoning: '' });
    while ((news = await live.next()) === 'text');
    if (news === 'progress') continue;
    isLast = live.hasEnded;
    snapshot = await read();
    // After a rewind, the id may belong to another turn.
    if (turn.number !== undefined && snapshot?.turn.number !== turn.number) return { status: 'stopped' };
  }
  return undefined;
}

/** The message was refused or dropped before it had a turn, or the conversation was terminated. */
async function endingWithoutRecord({ chat, signal }: Source, turnId: string): Promise<ChatMetadata> {
  try {
    await chat.turn(turnId).result({ signal });
    return { status: 'done' };
  } catch (error) {
    if (!(error instanceof AgentError)) throw error;
    return error.code === 'stopped' ? { status: 'stopped' } : { status: 'failed', error: publicProblem(error) };
  }
}
