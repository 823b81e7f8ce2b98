// Replays a conversation against the agents file, and reports each turn as it ends.
import { EventEmitter, on } from 'node:events';
import type { Conversation } from '../client';
import { HttpError } from '../http/errors';
import type { ReplayReport } from '../testing/replay/report';
import type { ConsoleOptions } from './options';

export type ReplayNews = { type: 'progress'; done: number; total: number } | { type: 'report'; report: ReplayReport };

/** The replay ends, and so spends no more, once `signal` says that the page has left. */
export async function* replayConversation(
  chat: Conversation,
  { replay }: ConsoleOptions,
  maxTokens: number,
  signal: AbortSignal,
): AsyncGenerator<ReplayNews> {
  if (!replay) throw new HttpError(400, 'Start the console with --agents, so that it has an agent to replay against.');
  const recording = await chat.export({ history: false, signal });
  const emitter = new EventEmitter().on('error', () => {});
  const news = on(emitter, 'news') as AsyncIterable<[ReplayNews]>;
  replay(recording, {
    maxTokens,
    signal,
    onProgress: (progress) => emitter.emit('news', { type: 'progress', ...progress }),
  }).then(
    (report) => emitter.emit('news', { type: 'report', report }),
    (error: unknown) => emitter.emit('error', error),
  );
  for await (const [each] of news) {
    yield each;
    if (each.type === 'report') return;
  }
}
