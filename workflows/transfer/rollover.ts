// A rollover: the workflow continues as new, and hands its whole state to the next run.
import { allHandlersFinished, condition, continueAsNew, log, startChild, workflowInfo } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import type { AgentInput, Handover } from '../../protocol/internal/input';
import { CARRIER_WORKFLOW } from '../../protocol/internal/signals';
import { byteLength, DEFAULT_ROLLOVER, jsonBytes } from '../../protocol/limits';
import { MAX_INLINE_BYTES } from '../../protocol/pages';
import type { claudeAgentCarrier } from '../carrier';
import { Router } from '../handlers/router';
import { childId } from '../runtime/child-id';
import { recordedDecision } from '../sdk/recorded-decision';
import { Conversation } from '../state/conversation';
import { isCancelled } from '../state/life-cycle';
import { writeAsRelease010 } from '../state/release-0.1.0';
import { readSnapshot, type Snapshot } from '../state/snapshot';
import { copyView } from './copy-view';

/** A full step can add 16 MB to this, and still stay under Temporal's 50 MB. */
const CROWDED_HISTORY_BYTES = 30 * 2 ** 20;

export class Rollover {
  private readonly atStart: { events: number; historyBytes: number; stateBytes: number };
  private attempts = 0;

  constructor(
    private readonly conversation: Conversation,
    private readonly router: Router,
  ) {
    this.atStart = this.measure();
  }

  /** The decision is recorded, because after a late query the history's size can differ on replay. */
  isDue(): boolean {
    if (this.conversation.state.lifeCycle.phase === 'ending') return false;
    return recordedDecision(`rollover-${this.attempts + 1}`, () => this.hasGrown());
  }

  /** Measures growth since the run began. Temporal's own suggestion would come at once after a large handover. */
  private hasGrown(): boolean {
    const { events, bytes } = this.conversation.state.pin.definition?.rollover ?? DEFAULT_ROLLOVER;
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
    const { conversation, router } = this;
    this.attempts++;
    // A rewind's handler waits for the turn to end, which it cannot do while we wait here.
    let isBesideRewind = false;
    await condition(() => (isBesideRewind = conversation.isRewinding) || allHandlersFinished());
    // The rewind may have ended since then, and left other handlers unfinished.
    if (isBesideRewind || conversation.isRewinding) return;
    const lines = conversation.snapshot();
    router.freeze(conversation, lines);
    const inline = this.goesInline(lines);
    const state = inline ? { inline: lines.join('\n') } : await this.loadCarrier();

    const signals = router.buffered;
    if (state && !isCancelled(conversation.state.lifeCycle) && jsonBytes(signals) <= MAX_INLINE_BYTES) {
      log.info('Rolling over', { messages: lines.length - 1, carrier: !inline });
      await continueAsNew<(input: AgentInput) => Promise<unknown>>({
        agent: conversation.state.start.agent,
        handover: { state, signals },
      });
    }
    // The signals that arrived meanwhile are too large to pass on, or the carrier was lost. The next attempt starts afresh.
    router.deliverTo(conversation);
  }

  /** The choice is recorded, so that a release can change the state's form, and with it its size. */
  private goesInline(lines: string[]): boolean {
    if (recordedDecision(`inline-${this.attempts}`, () => fitsInline(lines))) return true;
    // A no leaves no marker, so the carrier gets one of its own. That tells it apart from a history from 0.1.0.
    if (recordedDecision(`carrier-${this.attempts}`, () => true)) return false;
    return fitsInline(this.conversation.snapshot(writeAsRelease010));
  }

  private async loadCarrier(): Promise<{ carrierId: string } | undefined> {
    const { conversation, router } = this;
    const { workflowId, runId } = workflowInfo();
    const carrierId = childId('carrier', `${runId}-${this.attempts}`);
    router.expectCarrier(carrierId);
    const child = await startChild<typeof claudeAgentCarrier>(CARRIER_WORKFLOW, {
      workflowId: carrierId,
      args: [{ workflowId, runId }],
      parentClosePolicy: 'ABANDON',
      staticSummary: 'Carries the conversation to its next run',
    });
    let lost = false;
    const markLost = (): void => void (lost = true);
    child.result().then(markLost, markLost);
    await condition(() => router.carrierIsLoaded || lost || isCancelled(conversation.state.lifeCycle));
    return router.carrierIsLoaded && !lost ? { carrierId } : undefined;
  }

  private measure(): Rollover['atStart'] {
    const { historyLength, historySize } = workflowInfo();
    const { transcript, queue } = this.conversation;
    return { events: historyLength, historyBytes: historySize, stateBytes: transcript.bytes + queue.bytes };
  }
}

function fitsInline(lines: string[]): boolean {
  return lines.reduce((sum, line) => sum + byteLength(line), 0) <= MAX_INLINE_BYTES;
}

export async function loadHandover({ state }: Handover): Promise<Snapshot> {
  if ('inline' in state) return readSnapshot(state.inline.split('\n'));
  const { lines } = await copyView({ workflowId: state.carrierId }, { name: 'snapshot' });
  if (lines.length === 0)
    throw toFailure({ code: 'internal', message: `The carrier ${state.carrierId} holds no state.` }, false);
  return readSnapshot(lines);
}
