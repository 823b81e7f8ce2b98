// Follows a turn's events, and keeps what only they have: the text of the running request, and the calls' progress.
import type { Turn, TurnEvent } from '../client';
import type { Texts } from './page-text';

export class LiveTurn {
  step = 0;
  texts: Texts = { reasoning: '', text: '' };
  readonly progress = new Map<string, { data: unknown }>();
  hasEnded = false;
  private news: 'text' | 'progress' | 'record' | undefined;
  private failure?: { error: unknown };
  private wake?: () => void;

  /** `knownStep` is the latest step that the reader has already. Events of earlier ones tell it nothing. */
  constructor(
    turn: Turn,
    private readonly knownStep: number,
    signal: AbortSignal,
  ) {
    void this.follow(turn, signal);
  }

  /** Waits for a change. However many events came meanwhile, `record` asks for the turn to be read only once. */
  async next(): Promise<'text' | 'progress' | 'record'> {
    while (!this.news) await new Promise<void>((wake) => (this.wake = wake));
    if (this.failure) throw this.failure.error;
    const { news } = this;
    this.news = undefined;
    return news;
  }

  private async follow(turn: Turn, signal: AbortSignal): Promise<void> {
    try {
      for await (const event of turn.events({ signal })) if (event.step >= this.knownStep) this.take(event);
    } catch (error) {
      this.failure = { error };
    }
    this.hasEnded = true;
    this.report('record');
  }

  private take(event: TurnEvent): void {
    if (event.type === 'progress') {
      this.progress.set(event.id, event);
      return this.report('progress');
    }
    if (event.step > this.step || event.type === 'retry') this.texts = { reasoning: '', text: '' };
    this.step = Math.max(this.step, event.step);
    if (event.type === 'text') this.texts.text += event.text;
    else if (event.type === 'thinking') this.texts.reasoning += event.text;
    else if (event.type !== 'step' || event.step > this.knownStep) return this.report('record');
    this.report('text');
  }

  private report(news: 'text' | 'progress' | 'record'): void {
    if (this.news !== 'record' && (news !== 'text' || !this.news)) this.news = news;
    this.wake?.();
  }
}
