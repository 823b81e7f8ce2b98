// What a customer's page is told. Every stream starts with the whole chat, so a page that
// reconnects, to this server or another, replaces what it shows and never doubles it.
import { AgentError, type Conversation, type Message, type Turn, type TurnEvent } from 'durable-claude/client';

interface Line {
  from: 'customer' | 'bot';
  text: string;
}

type Ending = 'answered' | 'stopped' | 'failed' | 'closed';

export type ChatEvent =
  | { type: 'history'; lines: Line[]; queued: number; turnId?: string }
  | { type: 'text'; step: number; text: string }
  | { type: 'retry'; step: number }
  | { type: 'status'; status: 'working' | 'needs_approval' | 'blocked' }
  | { type: 'done'; ending?: Ending };

/** Ends once nothing is left to answer, so an idle page costs nothing. */
export async function* chatEvents(chat: Conversation, signal: AbortSignal): AsyncGenerator<ChatEvent> {
  try {
    yield* follow(chat, signal);
  } catch (error) {
    if (!(error instanceof AgentError && error.code === 'not_found')) throw error;
    yield { type: 'history', lines: [], queued: 0 };
    yield { type: 'done' };
  }
}

async function* follow(chat: Conversation, signal: AbortSignal): AsyncGenerator<ChatEvent> {
  for (;;) {
    const before = await chat.state({ signal });
    const lines = (await chat.transcript({ signal })).flatMap(toLines);
    const { status, turnId, queued } = await chat.state({ signal });
    // A turn began or ended while the transcript was read.
    if (turnId !== before.turnId || status !== before.status) continue;

    if (turnId === undefined || status === 'idle' || status === 'closed') {
      yield { type: 'history', lines, queued };
      const ending = status === 'closed' ? status : turnId ? await endingOf(chat.turn(turnId), signal) : undefined;
      yield { type: 'done', ending };
      return;
    }
    // The running turn's events come from its start, so its replies are left out of the history.
    yield {
      type: 'history',
      lines: lines.slice(0, lines.findLastIndex(({ from }) => from === 'customer') + 1),
      queued,
      turnId,
    };
    for await (const event of chat.turn(turnId).events({ signal })) yield* forCustomer(event);
  }
}

/** Thinking, tool results, approval ids and the reasons for failures stay on the server. */
function forCustomer(event: TurnEvent): ChatEvent[] {
  switch (event.type) {
    case 'text':
      return [{ type: 'text', step: event.step, text: event.text }];
    case 'retry':
      return [{ type: 'retry', step: event.step }];
    case 'step':
      return [{ type: 'status', status: 'working' }];
    case 'approval':
      return [{ type: 'status', status: 'needs_approval' }];
    case 'blocked':
      return [{ type: 'status', status: 'blocked' }];
    default:
      return [];
  }
}

function toLines({ role, content }: Message): Line[] {
  const text =
    typeof content === 'string' ? content : content.map((block) => (block.type === 'text' ? block.text : '')).join('');
  return text === '' ? [] : [{ from: role === 'user' ? 'customer' : 'bot', text }];
}

async function endingOf(turn: Turn, signal: AbortSignal): Promise<Ending> {
  try {
    await turn.result({ signal });
    return 'answered';
  } catch (error) {
    if (!(error instanceof AgentError) || error.code === 'request_failed') throw error;
    return error.code === 'stopped' ? 'stopped' : 'failed';
  }
}
