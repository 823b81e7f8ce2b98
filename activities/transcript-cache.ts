import { LRUCache } from 'lru-cache';
import type { AskRequest, Definition } from '../workflows/protocol';
import type { Message } from '../workflows/shared/messages';
import { randomMark, readMessages, readValue } from './workflow-link';

export interface Prompt {
  definition: Definition;
  messages: Message[];
  /** Roughly the bytes that it holds. */
  size: number;
}

/**
 * Each prompt is kept under a random mark that the workflow passes back only if it took that very
 * reply. A stalled worker's losing reply is thus never found again, as it would be under a length.
 */
export class TranscriptCache {
  private readonly prompts: LRUCache<string, Prompt>;

  constructor(maxBytes: number) {
    this.prompts = new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ size }) => size });
  }

  /** The prompt that the workflow holds. Whatever is not cached or in the request is queried. */
  async load({ mark, added, revision, length }: AskRequest): Promise<Prompt> {
    const cached = mark === undefined ? undefined : this.prompts.get(mark);
    if (cached) return extend(cached, added ?? (await readMessages(cached.messages.length, { revision, to: length })));
    const definition = await readValue<Definition>({ name: 'definition' });
    return extend(emptyPrompt(definition), await readMessages(0, { revision, to: length }));
  }

  /** Returns the prompt's new mark. */
  save(prompt: Prompt, replaces?: string): string {
    const mark = randomMark();
    if (replaces !== undefined) this.prompts.delete(replaces);
    this.prompts.set(mark, prompt);
    return mark;
  }
}

export function emptyPrompt(definition: Definition): Prompt {
  return { definition, messages: [], size: JSON.stringify(definition).length };
}

export function extend({ definition, messages, size }: Prompt, more: Message[]): Prompt {
  return { definition, messages: [...messages, ...more], size: size + JSON.stringify(more).length };
}
