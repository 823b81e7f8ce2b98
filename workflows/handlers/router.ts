// Every signal, update and query. While the state is between runs, signals are held in order and
// the rest are told to ask again.
import { defineSignal, defineUpdate, log, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { ApplicationFailure } from '@temporalio/common';
import { withoutNulls } from '../../protocol/input-checks';
import type { Handover } from '../../protocol/internal/input';
import { INTERNAL_QUERIES, type ReadRequest } from '../../protocol/internal/reads';
import { CARRIER_SIGNALS, type CarrierProbe, type Signal, type Signals } from '../../protocol/internal/signals';
import { isRecord } from '../../protocol/messages';
import { pageOfLines, type ViewPage } from '../../protocol/pages';
import { QUERIES, ROLLING_OVER, UPDATES, type Decision, type DecisionInput } from '../../protocol/public';
import { checkDecision, decide } from '../calls/approvals';
import { tell } from '../runtime/signals';
import { setQueryHandler } from '../sdk/late-query';
import type { Conversation } from '../state/conversation';
import { publishStatus, showDetails, stateOf } from '../state/status';
import { noteBlockedChild, resume } from '../step/blocked';
import { upgrade } from '../step/pinning';
import { receiveMessage, stopTurn } from '../step/turns';
import { readView, transcriptPage } from './queries';

const SIGNALS: Record<keyof Signals, string> = {
  send: 'Send a message: { "message": "...", "messageId"?: "...", "steer"?: true }',
  stop: 'Stop the running turn',
  resume: 'Try a blocked turn again now',
  close: 'Take no more messages, and end when the stored ones are answered',
  page: 'Internal: part of a large value',
  escalate: "Internal: a sub-agent's request for approval",
  blocked: 'Internal: a sub-agent is blocked, or no longer is',
  verdict: "Internal: the decision on a sub-agent's request",
};

export class Mailbox {
  held: Signal[];
  /** The carrier that the handover under way depends on. Any other is released. */
  carrier?: { id: string; loaded: boolean };
  private conversation?: Conversation;
  private holding = true;
  private snapshot: string[] = [];

  constructor(handover?: Handover) {
    this.held = [...(handover?.signals ?? [])];
    if (handover && 'carrierId' in handover.state) this.carrier = { id: handover.state.carrierId, loaded: true };
  }

  hold(snapshot: string[]): void {
    this.holding = true;
    this.snapshot = snapshot;
  }

  deliverTo(conversation: Conversation): void {
    if (this.carrier) void tell(this.carrier.id, CARRIER_SIGNALS.release);
    this.carrier = undefined;
    this.conversation = conversation;
    this.holding = false;
    this.snapshot = [];
    for (const signal of this.held.splice(0)) apply(conversation, signal);
  }

  listen(): void {
    this.listenToSignals();
    this.listenToUpdates();
    this.listenToQueries();
  }

  private listenToSignals(): void {
    // Signals that came before the first task are replayed as each handler is set. One handler keeps their order.
    setDefaultSignalHandler((name, payload) => this.receive(name, payload));
    for (const [name, description] of Object.entries(SIGNALS)) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.receive(name, payload), { description });
    }
  }

  private receive(name: string, payload: unknown): void {
    if (name === CARRIER_SIGNALS.probe) return this.probed(payload as CarrierProbe);
    if (!Object.hasOwn(SIGNALS, name)) return log.warn('Ignored an unknown signal', { name });
    const signal = { name, payload: withoutNulls(payload) } as Signal;
    if (this.holding) this.held.push(signal);
    else apply(this.conversation as Conversation, signal);
  }

  private probed(probe: CarrierProbe): void {
    if (this.carrier && probe?.carrierId === this.carrier.id) this.carrier.loaded ||= probe.loaded;
    else if (typeof probe?.carrierId === 'string') void tell(probe.carrierId, CARRIER_SIGNALS.release);
  }

  private listenToUpdates(): void {
    for (const [name, verdict] of [
      [UPDATES.approve, 'approved'],
      [UPDATES.deny, 'denied'],
    ] as const) {
      setHandler(
        defineUpdate<Decision, [DecisionInput]>(name),
        (input) => decide(this.settled(), withoutNulls(input), verdict),
        {
          validator: (input) => checkDecision(this.settled(), withoutNulls(input), verdict),
          description: `Mark a waiting call as ${verdict}: { "id": "...", "by"?: "...", "reason"?: "..." }`,
        },
      );
    }
    setHandler(defineUpdate(UPDATES.upgrade), () => upgrade(this.settled()), {
      validator: () => void this.settled(),
      description: "Adopt the agent's current definition",
    });
  }

  private listenToQueries(): void {
    setQueryHandler(QUERIES.state, () => stateOf(this.readable()), 'Status, waiting approvals and usage');
    setQueryHandler(
      QUERIES.transcript,
      (request?: { from?: number }) => transcriptPage(this.readable(), request?.from),
      'The messages. A long transcript comes in parts: pass { "from": <next> }',
    );
    setQueryHandler(INTERNAL_QUERIES.read, (request: ReadRequest) => this.read(request), 'Internal: a page of a view');
    setQueryHandler(
      INTERNAL_QUERIES.admitted,
      (key: string) => this.readable().uploads.admitted(key),
      'Internal: whether a large value may be sent',
    );
  }

  /** `null` asks the reader to try again. */
  private read({ view, offset }: ReadRequest): ViewPage | null {
    if (view.name === 'snapshot') return pageOfLines(this.snapshot, offset, this.snapshot.length);
    if (!this.conversation) return null;
    // The message may be among the held signals.
    if (this.holding && view.name === 'turn' && !this.conversation.journal.knows(view.id)) return null;
    const { lines, version } = readView(this.conversation, view);
    return pageOfLines(lines, offset, version);
  }

  private readable(): Conversation {
    if (!this.conversation) throw rollingOver();
    return this.conversation;
  }

  private settled(): Conversation {
    if (this.holding) throw rollingOver();
    return this.readable();
  }
}

function rollingOver(): ApplicationFailure {
  return ApplicationFailure.retryable('The conversation is moving to a new run. Try again in a moment.', ROLLING_OVER);
}

/** Anyone can send anything, and a handler that throws would hold the workflow for good. */
function apply(conversation: Conversation, { name, payload }: Signal): void {
  const { uploads } = conversation;
  switch (name) {
    case 'send':
      receiveMessage(conversation, payload);
      return showDetails(conversation);
    case 'stop':
      return stopTurn(conversation);
    case 'resume':
      return resume(conversation);
    case 'close':
      conversation.closing = true;
      return publishStatus(conversation);
    case 'page':
      if (isRecord(payload)) uploads.receive(payload);
      return;
    case 'escalate': {
      const request = uploads.tryTake(payload?.request);
      if (request?.approval) conversation.children.get(payload.childId)?.escalate(request);
      return;
    }
    case 'blocked':
      if (isRecord(payload)) noteBlockedChild(conversation, payload);
      return;
    case 'verdict':
      if (isRecord(payload) && conversation.start.delegation) conversation.verdicts.set(payload.id, payload);
  }
}
