// What a rewind drops. A call in the background belongs to the turn that made it, and so does its outcome.
import type { Content } from '../../protocol/messages';
import type { Problem } from '../../protocol/public';
import { forgetSender } from '../sdk/async-context';
import type { Conversation } from '../state/conversation';
import type { Incoming } from '../state/queue';
import type { LoggedTurn } from '../state/turn-log';

const REWOUND: Problem = { code: 'stopped', message: 'A rewind dropped the message.' };

/** Drops the users' messages in the queue: all of them, or the one with the id `from` and those behind it. */
export function dropQueued({ queue, journal }: Conversation, from?: string): void {
  const later = queue.all.slice(from === undefined ? 0 : queue.all.findIndex(({ id }) => id === from));
  for (const { id } of queue.take((queued) => !queued.origin && later.includes(queued))) {
    journal.failMessage(id, REWOUND);
    journal.free(id);
    forgetSender(id);
  }
}

/** Drops the ended turns from that number on. */
export function dropTurns(conversation: Conversation, from: number): void {
  const { turnLog, transcript, journal, queue, waits } = conversation;
  const dropped = turnLog.all.filter(({ number }) => number >= from);
  const calls = dropped.flatMap(({ steps }) => steps.flatMap((step) => step.calls ?? []));
  const keys = new Set(calls.map(({ idempotencyKey }) => idempotencyKey));
  // Claude must still hear how the calls of the kept turns ended.
  const outcomes = dropped.flatMap((turn) => (keys.has(turn.id) ? [] : outcomeOf(conversation, turn)));

  for (const key of keys) waits.withdraw(key as string);
  for (const { id } of queue.take((queued) => queued.origin !== undefined && keys.has(queued.id)))
    journal.failMessage(id, REWOUND);
  for (const { id } of dropped.flatMap(({ messages }) => messages)) journal.free(id);
  turnLog.dropFrom(from);
  const cut = transcript.entries.findIndex(({ turn = 0 }) => turn >= from);
  if (cut >= 0) transcript.rewrite((items) => items.slice(0, cut), { discards: true });
  for (const outcome of outcomes) {
    journal.open(outcome.id);
    conversation.enqueueOutcome(outcome);
  }
  conversation.noteDroppedTurns();
}

function outcomeOf({ transcript }: Conversation, { id, origin }: Readonly<LoggedTurn>): Incoming[] {
  const index = transcript.entries.findLastIndex(({ messageId }) => messageId === id);
  return origin === 'user' || index < 0 ? [] : [{ id, origin, content: transcript.at(index).content as Content }];
}
