import { LRUCache } from 'lru-cache';
import type { AskRequest } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import type { Message, ResultBlock, ResultContent } from '../../protocol/messages';
import { randomMark, readMessages, readValue } from './workflow-link';

const RESULTS_SHARE = 1 / 8;
/** A mark takes up room in history too. */
const SMALLEST_CACHED_RESULT_BYTES = 500;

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
  /** Tool results on their way into the next request. */
  private readonly results: LRUCache<string, ResultContent>;

  constructor(maxBytes: number) {
    this.prompts = new LRUCache({
      maxSize: Math.ceil(maxBytes * (1 - RESULTS_SHARE)),
      sizeCalculation: ({ size }) => size,
    });
    this.results = new LRUCache({ maxSize: Math.ceil(maxBytes * RESULTS_SHARE) });
  }

  /** The prompt that the workflow holds. Whatever is not cached or in the request is queried. */
  async load(request: AskRequest): Promise<Prompt> {
    const { mark, revision, length } = request;
    const cached = mark === undefined ? undefined : this.prompts.get(mark);
    if (cached)
      return extend(
        cached,
        this.takeAdded(request) ?? (await readMessages(cached.messages.length, { revision, to: length })),
      );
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

  /** Returns the result's mark, if it is worth one. */
  saveResult(content: ResultContent, size: number): string | undefined {
    if (size < SMALLEST_CACHED_RESULT_BYTES) return undefined;
    const mark = randomMark();
    this.results.set(mark, content, { size });
    return mark;
  }

  /** The messages after the mark, unless one of their results is on another worker. */
  private takeAdded({ added, cached }: AskRequest): Message[] | undefined {
    const [outline, ...rest] = added ?? [];
    if (!cached || !outline) return added;
    const contents = new Map(Object.entries(cached).map(([id, mark]) => [id, this.results.get(mark)]));
    for (const mark of Object.values(cached)) this.results.delete(mark);
    if ([...contents.values()].includes(undefined)) return undefined;
    const content = (outline.content as ResultBlock[]).map((block) => ({
      ...block,
      content: contents.get(block.tool_use_id) ?? block.content,
    }));
    return [{ role: 'user', content }, ...rest];
  }
}

export function emptyPrompt(definition: Definition): Prompt {
  return { definition, messages: [], size: JSON.stringify(definition).length };
}

export function extend({ definition, messages, size }: Prompt, more: Message[]): Prompt {
  return { definition, messages: [...messages, ...more], size: size + JSON.stringify(more).length };
}
