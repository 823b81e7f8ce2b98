import type { Message } from './message';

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
    ...openBlockEvents({ ...block }, index, chunkChars),
    { type: 'content_block_stop', index },
  ]);
  return [...openingEvents(message), ...blocks, ...closingEvents(message)];
}

/** The events of a stream that is interrupted. The message has at most one block, which never gets its stop event. */
export function unfinishedEvents(message: Message): StreamEvent[] {
  return [...openingEvents(message), ...message.content.flatMap((block) => openBlockEvents({ ...block }, 0))];
}

/** When `max_tokens` cuts a call short, the API sends no `content_block_stop` for it. */
export function truncatedCallEvents(message: Message, partialJson: string): StreamEvent[] {
  return [...unfinishedEvents(message), ...deltaEvents(0, jsonDeltas(partialJson)), ...closingEvents(message)];
}

function openingEvents(message: Message): StreamEvent[] {
  const unknownYet = {
    container: null,
    context_management: null,
    stop_reason: null,
    stop_sequence: null,
    stop_details: null,
  };
  const usage = { ...message.usage, output_tokens: 1 };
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

function openBlockEvents(block: Fields, index: number, chunkChars?: number): StreamEvent[] {
  const { blank, deltas } = takeApart(block, chunkChars);
  return [{ type: 'content_block_start', index, content_block: { ...block, ...blank } }, ...deltaEvents(index, deltas)];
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
      const json = JSON.stringify(block.input) ?? '{}';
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
