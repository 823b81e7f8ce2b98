// Plays the customer and the staff of one conversation. It retries nothing, so `AgentClient` must outlast each fault by
// itself.
import type { AgentClient, Conversation as Chat, Message, Turn, WaitOptions } from 'durable-claude/client';
import type { Break } from './breaks';
import type { Ledger } from './ledger';
import type { Call, Conversation } from './plan';

/** What the client was told. */
export interface Visit {
  id: string;
  /** By message: the answer that each send of it got. */
  answers: Map<string, string[]>;
  transcript: Message[];
  upgrades: number;
  errors: string[];
}

interface Setting {
  agents: AgentClient;
  ledger: Ledger;
  refunds: Call[];
  breaks: Break[];
  wait: WaitOptions;
}

export async function visit(setting: Setting, { id, messages }: Conversation): Promise<Visit> {
  const { agents, breaks, wait } = setting;
  const chat = agents.conversation('shop', { id, context: { customer: id } });
  const seen: Visit = { id, answers: new Map(), transcript: [], upgrades: 0, errors: [] };
  const note = (error: unknown): void => void seen.errors.push(String(error));
  const pending: Promise<void>[] = [];

  async function send(place: string, messageId: string): Promise<void> {
    const turn = await chat.send(place, { messageId, ...wait });
    const answered = decideRefunds(setting, chat, turn, place).then(async () => {
      const { text } = await turn.result(wait);
      seen.answers.set(place, [...(seen.answers.get(place) ?? []), text]);
    });
    pending.push(answered.catch(note));
  }

  try {
    for (const { place, hasty, resent, upgrades } of messages) {
      if (!hasty) await Promise.all(pending);
      await send(place, place);
      if (resent) await send(place, breaks.includes('message-ids') ? `${place} again` : place);
      if (upgrades && (await chat.upgrade(wait)).changed) seen.upgrades++;
    }
    await Promise.all(pending);
    seen.transcript = await chat.transcript(wait);
    if (!(breaks.includes('close') && id === 'customer-1')) await chat.close(wait);
  } catch (error) {
    note(error);
  }
  return seen;
}

async function decideRefunds(
  { ledger, refunds, wait }: Setting,
  chat: Chat,
  turn: Turn,
  message: string,
): Promise<void> {
  const expected = refunds.filter(({ place }) => place.startsWith(`${message}/`));
  if (expected.length === 0) return;
  for await (const event of turn.events(wait)) {
    if (event.type !== 'approval') continue;
    const { place } = event.input as { place: string };
    const verdict = expected.find((call) => call.place === place)?.verdict ?? 'denied';
    ledger.write({ type: 'decision', place, verdict });
    await chat[verdict === 'approved' ? 'approve' : 'deny'](event.id, { by: 'staff', ...wait });
  }
}
