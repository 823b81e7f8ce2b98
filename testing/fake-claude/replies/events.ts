import { asSent, type Message } from './message';
import type { ScriptedBlock } from '../script';

export interface StreamEvent {
  type: string;
  [field: string]: unknown;
}

type Fields = Record<string, unknown>;

const MAX_DELTAS = 20;
const MIN_DELTA_CHARS = 8;

export function frame(event: StreamEvent): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

export function messageEvents(message: Message, chunkChars?: number): StreamEvent[] {
  const blocks = message.content.flatMap((block, index) => [
    ...openBlockEvents(block, index, chunkChars),
    ...('leaveOpen' in block && block.leaveOpen ? [] : [{ type: 'content_block_stop', index }]),
  ]);
  return [...openingEvents(message), ...blocks, ...closingEvents(message)];
}

/** The events of a stream that is interrupted. The message has at most one block, which never gets its stop event. */
export function unfinishedEvents(message: Message, outputTokens?: number): StreamEvent[] {
  return [...openingEvents(message, outputTokens), ...message.content.flatMap((block) => openBlockEvents(block, 0))];
}

/** The blocks that start in these server-sent events. The text need not be well formed. */
export function blocksIn(sse: string): ScriptedBlock[] {
  return (sse.match(/(?<=^data:).*"(content_block|message)_start".*/gm) ?? []).flatMap((data) => {
    try {
      const event = JSON.parse(data) as { content_block?: ScriptedBlock; message?: Message };
      return event.content_block ?? event.message?.content ?? [];
    } catch {
      return [];
    }
  });
}

function openingEvents(message: Message, outputTokens = 1): StreamEvent[] {
  const unknownYet = {
    container: null,
    context_management: null,
    stop_reason: null,
    stop_sequence: null,
    stop_details: null,
  };
  const usage = { ...message.usage, output_tokens: outputTokens };
  return [{ type: 'message_start', message: { ...message, ...unknownYet, content: [], usage } }, { type: 'ping' }];
}

function closingEvents({
  container,
  context_management,
  stop_reason,
  stop_sequence,
  stop_details,
  usage,
}: Message): StreamEvent[] {
  const delta = { stop_reason, stop_sequence, stop_details, container };
  return [{ type: 'message_delta', delta, usage, context_management }, { type: 'message_stop' }];
}

function openBlockEvents(block: ScriptedBlock, index: number, chunkChars?: number): StreamEvent[] {
  const { blank, deltas } = takeApart({ ...block }, chunkChars);
  return [
    { type: 'content_block_start', index, content_block: { ...asSent(block), ...blank } },
    ...deltaEvents(index, deltas),
  ];
}

function deltaEvents(index: number, deltas: Fields[]): StreamEvent[] {
  return deltas.map((delta) => ({ type: 'content_block_delta', index, delta }));
}

/** Splits a block into the fields that are blank in its start event and the deltas that fill them in. */
function takeApart(block: Fields, chunkChars?: number): { blank: Fields; deltas: Fields[] } {
  switch (block.type) {
    case 'text': {
      const citations = Array.isArray(block.citations) ? block.citations : undefined;
      return {
        blank: { text: '', ...(citations && { citations: [] }) },
        deltas: [
          ...(citations ?? []).map((citation: unknown) => ({ type: 'citations_delta', citation })),
          ...chunks(String(block.text), chunkChars).map((text) => ({ type: 'text_delta', text })),
        ],
      };
    }
    case 'thinking':
      return {
        blank: { thinking: '', signature: '' },
        deltas: [
          ...chunks(String(block.thinking), chunkChars).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
      };
    case 'tool_use':
    case 'server_tool_use':
    case 'mcp_tool_use': {
      const json = typeof block.inputJson === 'string' ? block.inputJson : (JSON.stringify(block.input) ?? '{}');
      // The API opens with an empty delta, and sends no other for a call without arguments.
      const first = { type: 'input_json_delta', partial_json: '' };
      return { blank: { input: {} }, deltas: [first, ...(json === '{}' ? [] : jsonDeltas(json, chunkChars))] };
    }
    case 'compaction':
      return {
        blank: { content: null },
        deltas: [{ type: 'compaction_delta', content: block.content, encrypted_content: block.encrypted_content }],
      };
    default:
      return { blank: {}, deltas: [] };
  }
}

function jsonDeltas(json: string, chunkChars?: number): Fields[] {
  return chunks(json, chunkChars).map((part) => ({ type: 'input_json_delta', partial_json: part }));
}

function chunks(text: string, size = Math.max(MIN_DELTA_CHARS, Math.ceil(text.length / MAX_DELTAS))): string[] {
  const parts: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + Math.max(1, size);
    // A delta never ends inside a surrogate pair.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    parts.push(text.slice(start, end));
  }
  return parts;
}
