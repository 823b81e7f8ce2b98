import { LRUCache } from 'lru-cache';
import type { AskRequest } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import type { Message, ResultBlock, ResultContent } from '../../protocol/messages';
import { randomMark, readMessages, readValue } from './workflow-access';

const RESULTS_SHARE = 1 / 8;
/** A smaller result is not worth caching, because its mark takes up room in history too. */
const SMALLEST_CACHED_RESULT_BYTES = 500;

export interface CachedTranscript {
  definition: Definition;
  messages: Message[];
  /** Roughly the bytes that it holds. */
  size: number;
}

/**
 * Caches each transcript under a random mark. The workflow passes a mark back only if it recorded the reply that came
 * with it. So if a stalled worker caches a reply that the workflow never took, no request finds it. With the
 * transcript's length as the key, one could.
 */
export class TranscriptCache {
  private readonly transcripts: LRUCache<string, CachedTranscript>;
  /** Tool results that the next request will need. */
  private readonly results: LRUCache<string, ResultContent>;

  constructor(maxBytes: number) {
    this.transcripts = new LRUCache({
      maxSize: Math.ceil(maxBytes * (1 - RESULTS_SHARE)),
      sizeCalculation: ({ size }) => size,
    });
    this.results = new LRUCache({ maxSize: Math.ceil(maxBytes * RESULTS_SHARE) });
  }

  /**
   * Returns the transcript as the workflow has it. Whatever is neither cached nor in the request is queried from the
   * workflow.
   */
  async load(request: AskRequest): Promise<CachedTranscript> {
    const { mark, revision, length } = request;
    const cached = mark === undefined ? undefined : this.transcripts.get(mark);
    if (cached)
      return extend(
        cached,
        this.takeAdded(request) ?? (await readMessages(cached.messages.length, { revision, to: length })),
      );
    const definition = await readValue<Definition>({ name: 'definition' });
    return extend(emptyTranscript(definition), await readMessages(0, { revision, to: length }));
  }

  /** Returns the transcript's new mark. */
  save(transcript: CachedTranscript, replaces?: string): string {
    const mark = randomMark();
    if (replaces !== undefined) this.transcripts.delete(replaces);
    this.transcripts.set(mark, transcript);
    return mark;
  }

  /** Returns the result's mark, or undefined if the result is too small to cache. */
  saveResult(content: ResultContent, size: number): string | undefined {
    if (size < SMALLEST_CACHED_RESULT_BYTES) return undefined;
    const mark = randomMark();
    this.results.set(mark, content, { size });
    return mark;
  }

  /** The messages added since the mark. Returns undefined if one of their results is not in this worker's cache. */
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

export function emptyTranscript(definition: Definition): CachedTranscript {
  return { definition, messages: [], size: JSON.stringify(definition).length };
}

export function extend({ definition, messages, size }: CachedTranscript, more: Message[]): CachedTranscript {
  return { definition, messages: [...messages, ...more], size: size + JSON.stringify(more).length };
}
