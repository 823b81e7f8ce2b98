// Continue-as-new, with everything carried along.
import {
  allHandlersFinished,
  condition,
  continueAsNew,
  log,
  patched,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import type { Handover } from '../../protocol/internal/input';
import { CARRIER_WORKFLOW } from '../../protocol/internal/signals';
import { byteLength, DEFAULT_ROLLOVER, jsonBytes } from '../../protocol/limits';
import { MAX_INLINE_BYTES } from '../../protocol/pages';
import type { claudeAgentCarrier } from '../carrier';
import type { claudeAgent } from '../claude-agent';
import type { Mailbox } from '../handlers/router';
import { Conversation } from '../state/conversation';
import { pull } from './copy-view';

/** A full step can add 16 MB to this, and still stay under Temporal's 50 MB. */
const CROWDED_HISTORY_BYTES = 30 * 2 ** 20;

export class Rollover {
  private since: { events: number; historyBytes: number; stateBytes: number };
  private attempts = 0;

  constructor(
    private readonly conversation: Conversation,
    private readonly mailbox: Mailbox,
  ) {
    this.since = this.measure();
  }

  /**
   * The history's size can differ on replay, after a query has run the workflow ahead (see
   * `run-ahead.ts`). So a marker records the decision, and replay follows the marker alone.
   */
  isDue(): boolean {
    if (this.conversation.ending) return false;
    return (workflowInfo().unsafe.isReplaying || this.hasGrown()) && patched(`rollover-${this.attempts + 1}`);
  }

  /** Goes by growth since the run began: Temporal's own suggestion would fire at once after a large state came in. */
  private hasGrown(): boolean {
    const { events, bytes } = this.conversation.definition?.rollover ?? DEFAULT_ROLLOVER;
    const { historyLength, historySize } = workflowInfo();
    const growth = historySize - this.since.historyBytes;
    // Waiting longer as the state grows keeps the bytes copied in proportion to the bytes added.
    if (historyLength - this.since.events >= events || growth >= Math.max(bytes, 2 * this.since.stateBytes))
      return true;
    return historySize > CROWDED_HISTORY_BYTES && growth + this.since.stateBytes - this.measure().stateBytes >= bytes;
  }

  /** Returns only if this run must go on for now. */
  async attempt(): Promise<void> {
    const { conversation, mailbox } = this;
    this.attempts++;
    await condition(allHandlersFinished);
    const snapshot = conversation.snapshot();
    mailbox.hold(snapshot);
    const small = snapshot.reduce((sum, line) => sum + byteLength(line), 0) <= MAX_INLINE_BYTES;
    const state = small ? { inline: snapshot.join('\n') } : await this.loadCarrier();

    if (state && !conversation.cancelled && jsonBytes(mailbox.held) <= MAX_INLINE_BYTES) {
      log.info('Rolling over', { messages: snapshot.length - 1, carrier: !small });
      await continueAsNew<typeof claudeAgent>({
        agent: conversation.start.agent,
        handover: { state, signals: mailbox.held },
      });
    }
    // Too much arrived meanwhile to pass on, or the carrier was lost. The next try takes a new snapshot.
    mailbox.deliverTo(conversation);
  }

  private async loadCarrier(): Promise<{ carrierId: string } | undefined> {
    const { workflowId, runId } = workflowInfo();
    const carrier = { id: `${workflowId}/carrier-${runId}-${this.attempts}`, loaded: false };
    this.mailbox.carrier = carrier;
    const child = await startChild<typeof claudeAgentCarrier>(CARRIER_WORKFLOW, {
      workflowId: carrier.id,
      args: [{ workflowId, runId }],
      parentClosePolicy: 'ABANDON',
      staticSummary: 'Carries the conversation to its next run',
    });
    let lost = false;
    const markLost = (): void => void (lost = true);
    child.result().then(markLost, markLost);
    await condition(() => carrier.loaded || lost || this.conversation.cancelled);
    return carrier.loaded && !lost ? { carrierId: carrier.id } : undefined;
  }

  private measure(): Rollover['since'] {
    const { historyLength, historySize } = workflowInfo();
    const { transcript, inbox } = this.conversation;
    return { events: historyLength, historyBytes: historySize, stateBytes: transcript.bytes + inbox.bytes };
  }
}

export async function restore({ state }: Handover): Promise<Conversation> {
  if ('inline' in state) return Conversation.fromSnapshot(state.inline.split('\n'));
  const { lines } = await pull({ workflowId: state.carrierId }, { name: 'snapshot' });
  if (lines.length === 0)
    throw toFailure({ code: 'internal', message: `The carrier ${state.carrierId} holds no state.` }, false);
  return Conversation.fromSnapshot(lines);
}
