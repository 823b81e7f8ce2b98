// Connects the handlers to the conversation. During a rollover the state is frozen, or not yet loaded. Signals
// are then buffered in order, and updates are rejected with an error that tells the client to send them again.
import { ApplicationFailure } from '@temporalio/common';
import { defineSignal, log, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { withoutNulls } from '../../protocol/input-checks';
import type { Handover } from '../../protocol/internal/input';
import { CARRIER_SIGNALS, type CarrierProbe, type Signal } from '../../protocol/internal/signals';
import { ROLLING_OVER } from '../../protocol/public';
import { signalIfOpen } from '../runtime/signals';
import type { Conversation } from '../state/conversation';
import { applySignal, SIGNAL_DESCRIPTIONS } from './signals';

type Mode =
  | { name: 'loading' }
  | { name: 'delivering'; conversation: Conversation }
  /** The state has been saved as `snapshot`, and must not change. */
  | { name: 'frozen'; conversation: Conversation; snapshot: string[] };

export class Router {
  private current: Mode = { name: 'loading' };
  private readonly buffer: Signal[];
  /** The carrier that the rollover under way depends on. Any other carrier is released when it asks. */
  private carrier?: { id: string; loaded: boolean };

  constructor(handover?: Handover) {
    this.buffer = [...(handover?.signals ?? [])];
    if (handover && 'carrierId' in handover.state) this.carrier = { id: handover.state.carrierId, loaded: true };
  }

  get mode(): Readonly<Mode> {
    return this.current;
  }

  get buffered(): Signal[] {
    return [...this.buffer];
  }

  get carrierIsLoaded(): boolean {
    return this.carrier?.loaded === true;
  }

  freeze(conversation: Conversation, snapshot: string[]): void {
    this.current = { name: 'frozen', conversation, snapshot };
  }

  expectCarrier(id: string): void {
    this.carrier = { id, loaded: false };
  }

  deliverTo(conversation: Conversation): void {
    if (this.carrier) void signalIfOpen(this.carrier.id, CARRIER_SIGNALS.release);
    this.carrier = undefined;
    this.current = { name: 'delivering', conversation };
    for (const signal of this.buffer.splice(0)) applySignal(conversation, signal);
  }

  forReading(): Conversation {
    if (this.current.name === 'loading') throw rollingOver();
    return this.current.conversation;
  }

  forChanging(): Conversation {
    if (this.current.name !== 'delivering') throw rollingOver();
    return this.current.conversation;
  }

  setSignalHandlers(): void {
    // The SDK delivers early signals when their handler is set, which would group them by name.
    // A default handler, set first, gets them all in the order in which they were sent.
    setDefaultSignalHandler((name, payload) => this.receive(name, payload));
    for (const [name, description] of Object.entries(SIGNAL_DESCRIPTIONS)) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.receive(name, payload), { description });
    }
  }

  private receive(name: string, payload: unknown): void {
    if (name === CARRIER_SIGNALS.probe) return this.answerProbe(payload as CarrierProbe);
    if (!Object.hasOwn(SIGNAL_DESCRIPTIONS, name)) return log.warn('Ignored an unknown signal', { name });
    const signal = { name, payload: withoutNulls(payload) } as Signal;
    if (this.current.name === 'delivering') applySignal(this.current.conversation, signal);
    else this.buffer.push(signal);
  }

  private answerProbe(probe: CarrierProbe): void {
    if (this.carrier && probe?.carrierId === this.carrier.id) this.carrier.loaded ||= probe.loaded;
    else if (typeof probe?.carrierId === 'string') void signalIfOpen(probe.carrierId, CARRIER_SIGNALS.release);
  }
}

function rollingOver(): ApplicationFailure {
  return ApplicationFailure.retryable('The conversation is moving to a new run. Try again in a moment.', ROLLING_OVER);
}
