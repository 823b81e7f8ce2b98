// A rollover: the workflow continues as new, and hands its whole state to the next run.
import { condition, continueAsNew, log, startChild, workflowInfo } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import type { AgentInput, Handover } from '../../protocol/internal/input';
import { CARRIER_WORKFLOW } from '../../protocol/internal/signals';
import { byteLength, DEFAULT_ROLLOVER, jsonBytes } from '../../protocol/limits';
import { MAX_INLINE_BYTES } from '../../protocol/pages';
import { save } from '../engine';
import { childId } from '../engine/state/child-id';
import { recordedDecision } from '../sdk/recorded-decision';
import type { claudeAgentCarrier } from './carrier';
import { copyView } from './copy-view';
import type { Inbox } from './inbox';

/** A full step can add 16 MB to this, and still stay under Temporal's 50 MB. */
const CROWDED_HISTORY_BYTES = 30 * 2 ** 20;

export class Rollover {
  private readonly atStart: { events: number; historyBytes: number; stateBytes: number };
  private attempts = 0;

  constructor(private readonly inbox: Inbox) {
    this.atStart = this.measure();
  }

  /** The decision is recorded, because after a late query the history's size can differ on replay. */
  isDue(): boolean {
    return !this.inbox.state.hasGrown && recordedDecision(`rollover-${this.attempts + 1}`, () => this.hasGrown());
  }

  /** Measures growth since the run began. Temporal's own suggestion would come at once after a large handover. */
  private hasGrown(): boolean {
    const { events, bytes } = this.inbox.state.pin.definition?.rollover ?? DEFAULT_ROLLOVER;
    const { historyLength, historySize } = workflowInfo();
    const growth = historySize - this.atStart.historyBytes;
    // A larger state waits longer, so that the bytes copied stay in proportion to the bytes added.
    if (historyLength - this.atStart.events >= events || growth >= Math.max(bytes, 2 * this.atStart.stateBytes))
      return true;
    // Near Temporal's limit, roll over as soon as that would make the history smaller by `bytes`.
    return historySize > CROWDED_HISTORY_BYTES && growth + this.atStart.stateBytes - this.measure().stateBytes >= bytes;
  }

  /** Continues as new. It returns only if this run must go on for now. */
  async attempt(): Promise<void> {
    const { inbox } = this;
    const { state } = inbox;
    const lines = (inbox.snapshot = save(state));
    this.attempts++;
    await inbox.untilAnswered();
    // The choice is recorded, so that a release can change the state's form, and with it its size.
    const isInline = recordedDecision(
      `inline-${this.attempts}`,
      () => lines.reduce((sum, line) => sum + byteLength(line), 0) <= MAX_INLINE_BYTES,
    );
    const saved = isInline ? { inline: lines.join('\n') } : await this.loadCarrier();

    const signals = inbox.waitingSignals;
    if (saved && !inbox.isCancelled && jsonBytes(signals) <= MAX_INLINE_BYTES) {
      log.info('Rolling over', { messages: state.transcript.slots.length, carrier: !isInline });
      await continueAsNew<(input: AgentInput) => Promise<unknown>>({
        agent: state.start.agent,
        handover: { saved, signals },
      });
    }
    // The signals that arrived meanwhile are too large to pass on, or the carrier was lost. The next attempt starts afresh.
    state.hasGrown = undefined;
    inbox.open(state);
  }

  private async loadCarrier(): Promise<{ carrierId: string } | undefined> {
    const { inbox } = this;
    const { workflowId, runId } = workflowInfo();
    const carrier = (inbox.carrier = {
      id: childId(workflowId, 'carrier', `${runId}-${this.attempts}`),
      loaded: false,
    });
    const child = await startChild<typeof claudeAgentCarrier>(CARRIER_WORKFLOW, {
      workflowId: carrier.id,
      args: [{ workflowId, runId }],
      parentClosePolicy: 'ABANDON',
      staticSummary: 'Carries the conversation to its next run',
    });
    let isLost = false;
    const markLost = (): void => void (isLost = true);
    child.result().then(markLost, markLost);
    await condition(() => carrier.loaded || isLost || inbox.isCancelled);
    return carrier.loaded && !isLost ? { carrierId: carrier.id } : undefined;
  }

  private measure(): Rollover['atStart'] {
    const { historyLength, historySize } = workflowInfo();
    const stateBytes = Object.values(this.inbox.state.texts).reduce((sum, { bytes }) => sum + bytes, 0);
    return { events: historyLength, historyBytes: historySize, stateBytes };
  }
}

export async function fetchSaved({ saved }: Handover): Promise<string[]> {
  if ('inline' in saved) return saved.inline.split('\n');
  const { lines } = await copyView({ workflowId: saved.carrierId }, { name: 'snapshot' });
  if (lines.length === 0)
    throw toFailure({ code: 'internal', message: `The carrier ${saved.carrierId} holds no state.` }, false);
  return lines;
}
