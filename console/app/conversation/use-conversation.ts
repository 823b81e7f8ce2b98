// One conversation as the page knows it: what is stored, and the live text that is not stored yet.
import { useEffect, useReducer } from 'react';
import type { ConversationState, TurnEvent } from '../../../protocol/public';
import type { TurnRecord } from '../../../protocol/turns';
import type { News } from '../../follow';
import { pause, refresh, useIsVisible } from '../lib/hooks';
import { call, isCutOff, stream, toFailure, type Failure } from '../lib/server';

/** What one agent has reported of the running turn. */
export interface AgentNews {
  replies: Record<number, { text: string; thinking: string }>;
  progress: Record<string, unknown>;
  /** Counts the events after which its stored turns differ. */
  version: number;
}

/** By the id of each sub-agent's conversation, and `OWN` for the conversation itself. */
export type Live = Record<string, AgentNews | undefined>;
export const OWN = '';

export interface View {
  state?: ConversationState;
  turns: TurnRecord[];
  hasEarlier: boolean;
  liveTurnId?: string;
  live: Live;
  away?: 'temporal' | 'worker';
  failure?: Failure;
}

export type Followed = View & { loadEarlier(this: void, limit: number): Promise<void> };

type Change =
  News | { type: 'earlier'; before: string; turns: TurnRecord[]; limit: number } | { type: 'failed'; failure: Failure };

const RECONNECT_MS = 3000;
const FINAL_FAILURES = ['not_found', 'id_in_use', 'invalid_input', '401'];

export function useConversation(id: string): Followed {
  const [view, apply] = useReducer(changed, { turns: [], hasEarlier: false, live: {} });
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible) return undefined;
    const left = new AbortController();
    void follow(id, apply, left.signal);
    return () => left.abort();
  }, [id, isVisible]);
  const loadEarlier = async (limit: number): Promise<void> => {
    const before = view.turns[0]?.id ?? '';
    apply({ type: 'earlier', before, limit, turns: await call('turns', { id, before, limit }) });
  };
  return { ...view, loadEarlier };
}

async function follow(id: string, apply: (change: Change) => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const news of stream('follow', { id }, signal)) apply(news);
    } catch (error) {
      if (signal.aborted) return;
      const failure = toFailure(error);
      apply({ type: 'failed', failure });
      // The shell tells of this, but might not ask again for many seconds.
      if (isCutOff(failure)) refresh();
      if (FINAL_FAILURES.includes(failure.code)) return;
    }
    await pause(RECONNECT_MS, signal);
  }
}

function changed(view: View, change: Change): View {
  switch (change.type) {
    case 'turns': {
      const { state, turns } = change;
      const from = view.turns.findIndex(({ number }) => number !== undefined && number === turns[0]?.number);
      const hasEarlier = from < 0 ? change.hasEarlier : view.hasEarlier;
      return {
        ...view,
        state,
        hasEarlier,
        failure: undefined,
        turns: [...view.turns.slice(0, Math.max(from, 0)), ...turns],
      };
    }
    case 'earlier': {
      if (view.turns[0]?.id !== change.before) return view;
      const hasEarlier = change.turns.length === change.limit && change.turns[0]?.number !== 1;
      return { ...view, hasEarlier, turns: [...change.turns, ...view.turns] };
    }
    case 'following':
      return { ...view, liveTurnId: change.turnId, live: {} };
    case 'event': {
      const source = change.event.subAgent?.conversationId ?? OWN;
      return { ...view, live: { ...view.live, [source]: withEvent(view.live[source], change.event) } };
    }
    case 'away':
      return { ...view, away: change.who };
    case 'failed':
      return { ...view, failure: change.failure };
  }
}

function withEvent(news: AgentNews = { replies: {}, progress: {}, version: 0 }, event: TurnEvent): AgentNews {
  const nothing = { text: '', thinking: '' };
  const reply = news.replies[event.step] ?? nothing;
  switch (event.type) {
    case 'text':
    case 'thinking':
      return {
        ...news,
        replies: { ...news.replies, [event.step]: { ...reply, [event.type]: reply[event.type] + event.text } },
      };
    case 'retry':
      return { ...news, replies: { ...news.replies, [event.step]: nothing } };
    case 'progress':
      return { ...news, progress: { ...news.progress, [event.id]: event.data } };
    default:
      return { ...news, version: news.version + 1 };
  }
}
