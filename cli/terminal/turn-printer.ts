import type { TurnEvent, TurnResult, Waiting } from '../../client';
import { countTokens } from '../../protocol/usage';
import { oneLine } from './escape';
import { endLine, note, print, printJson, write } from './output';

const PREVIEW_CHARS = 120;

/** `live` streams text to a terminal. `answer` and `json` keep stdout for the result. `events` prints JSON lines. */
export type Style = 'live' | 'answer' | 'json' | 'events';

export function styleOf(json: boolean | undefined, asJson: 'json' | 'events'): Style {
  if (json) return asJson;
  return process.stdout.isTTY ? 'live' : 'answer';
}

/** Shows one turn. */
export class TurnPrinter {
  /** The current step's text. */
  private text = '';
  private written = 0;

  constructor(private readonly style: Style) {}

  show(event: TurnEvent): void {
    if (this.style === 'events') return printJson(event);
    if (event.type === 'thinking') return;
    if (event.type === 'text') return this.append(event.text);

    if (event.type !== 'retry' && this.written === 0 && this.text !== '') note(`  ${this.text}`);
    note(describe(event));
    if (event.type === 'retry' && this.written > 0) note('  (the text above is discarded)');
    this.text = '';
    this.written = 0;
  }

  finish(id: string, result: TurnResult): void {
    if (this.style === 'events') return printJson({ type: 'done', id, ...result });
    if (this.style === 'json') printJson({ id, ...result });
    else if (this.written > 0) endLine();
    else print(result.text);
    const { steps, usage, cost } = result;
    const price = cost === undefined ? '' : `, cost ${cost.toFixed(4)}`;
    note(`done: ${steps} ${steps === 1 ? 'step' : 'steps'}, ${countTokens(usage)} tokens${price}`);
  }

  fail(id: string, error: { code: string; message: string }): void {
    const failure = { id, error: { code: error.code, message: error.message } };
    if (this.style === 'events') printJson({ type: 'failed', ...failure });
    if (this.style === 'json') printJson(failure);
  }

  private append(chunk: string): void {
    this.text += chunk;
    if (this.style !== 'live') return;
    // If the text ends in half a surrogate pair, hold that half back until the rest arrives.
    const whole = this.text.slice(this.written).replace(/[\ud800-\udbff]$/, '');
    write(whole);
    this.written += whole.length;
  }
}

export function describeWait({ tool, kind, background, expiresAt }: Waiting): string {
  const end = expiresAt ? `, ${kind === 'timer' ? 'due' : 'expires'} at ${expiresAt}` : '';
  return `${tool}${background ? ' in the background' : ''}${end}`;
}

function describe(event: Exclude<TurnEvent, { type: 'text' | 'thinking' }>): string {
  switch (event.type) {
    case 'step':
      return `step ${event.step}`;
    case 'call':
      return `  call ${event.tool} ${oneLine(JSON.stringify(event.input), PREVIEW_CHARS)}`;
    case 'result':
      return `  ${event.isError ? 'failed' : 'result'} ${event.tool}: ${oneLine(event.text, PREVIEW_CHARS)}`;
    case 'retry':
      return `  retry: ${event.reason}`;
    case 'approval':
      return `  approval needed for ${event.tool}`;
    case 'decision':
      return `  ${event.verdict} ${event.tool}${event.by ? ` by ${event.by}` : ''}${event.input === undefined ? '' : `, edited to ${JSON.stringify(event.input)}`}${event.reason ? `: ${event.reason}` : ''}`;
    case 'waiting':
      return `  waiting for ${describeWait(event)}`;
    case 'settled':
      return `  ${event.verdict} ${event.tool}`;
    case 'fallback':
      return `  falling back to ${event.to}: ${oneLine(event.reason, PREVIEW_CHARS)}`;
    case 'hand_off':
      return `  handed off to ${event.to}`;
    case 'blocked':
      return `  blocked: ${event.reason}`;
    case 'repair':
      return `  repaired the transcript (${oneLine(event.reason, PREVIEW_CHARS)}): ${event.changes.join(' ')}`;
    case 'compaction':
      return `  compacted ${event.dropped} messages`;
  }
}
