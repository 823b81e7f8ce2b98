import type {
  BetaMessage,
  BetaMessageStreamParams,
  BetaRawMessageStreamEvent,
} from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { AskRequest } from '../../protocol/internal/activities';
import { CHARS_PER_TOKEN, type Block } from '../../protocol/messages';
import { strictInputListener } from '../sdk/lenient-tool-input';
import type { ClaudeClient, ClaudeStream } from './client';

export type TokenEstimate = NonNullable<AskRequest['tokens']>;

/** One request to Claude, and what has arrived of its reply. */
export class ReplyStream {
  /** The server has answered with a success status. */
  connected = false;
  private readonly stream: ClaudeStream;
  private streamedChars = 0;
  /** The SDK forgets its message when a stream ends early, so we keep it too. */
  private partial?: BetaMessage;
  private final?: BetaMessage;

  constructor(
    client: ClaudeClient,
    private readonly params: BetaMessageStreamParams,
    private readonly estimate: TokenEstimate,
    private readonly options: { signal: AbortSignal; idleMs: number },
  ) {
    const { signal, idleMs } = options;
    const requestOptions = { signal, maxRetries: 0, timeout: idleMs, streamIdleTimeout: idleMs };
    this.stream = client.beta.messages.stream(params as never, requestOptions as never);
    const on = (event: string, listener: (...args: never[]) => void): unknown =>
      this.stream.on?.(event as never, listener as never);
    on('connect', () => (this.connected = true));
    on('streamEvent', strictInputListener());
    on('streamEvent', (event: BetaRawMessageStreamEvent, message: BetaMessage) => this.note(event, message));
  }

  /** The API has begun a message, and so bills the request. */
  get started(): boolean {
    return this.received !== undefined;
  }

  get content(): Block[] {
    return (this.received?.content ?? []) as Block[];
  }

  /** The message so far. Counts that the API has not yet reported are estimated. */
  get message(): BetaMessage {
    const { model, cache_control: caching } = this.params;
    const { counted, added } = this.estimate;
    const input = caching
      ? { cache_read_input_tokens: counted, input_tokens: added }
      : { input_tokens: counted + added };
    const reported = this.received?.usage ?? (input as BetaMessage['usage']);
    const written = this.final ? 0 : Math.ceil(this.streamedChars / CHARS_PER_TOKEN);
    const usage = { ...reported, output_tokens: Math.max(reported.output_tokens ?? 0, written) };
    return { ...(this.received as BetaMessage), model: this.received?.model ?? model, usage };
  }

  /** Resolves once the reply is whole. */
  async finish(): Promise<void> {
    try {
      this.final = (await this.stream.finalMessage()) as BetaMessage;
    } catch (error) {
      // The stop reason follows the last block. A fault after that, such as missing usage, leaves the reply whole.
      if (this.options.signal.aborted || !this.received?.stop_reason) throw error;
    }
  }

  private get received(): BetaMessage | undefined {
    return this.final ?? this.partial ?? (this.stream.currentMessage as BetaMessage | undefined);
  }

  private note(event: BetaRawMessageStreamEvent, message: BetaMessage): void {
    this.partial = message;
    if (event.type !== 'content_block_delta') return;
    const {
      text,
      thinking,
      partial_json: json,
    } = event.delta as { text?: string; thinking?: string; partial_json?: string };
    this.streamedChars += (text ?? thinking ?? json ?? '').length;
  }
}
