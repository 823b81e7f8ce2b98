// Merges the events of an agent with those of its sub-agents.
import { AgentError } from '../../protocol/agent-error';
import type { SubAgentSource, TurnEvent } from '../../protocol/public';

type Events = AsyncIterator<TurnEvent, void>;

interface Stream {
  events: Events;
  /** Absent for the agent's own events. */
  source?: SubAgentSource;
}

type Arrival = { stream: Stream } & ({ event: TurnEvent | void } | { error: unknown });

/**
 * Everything from a sub-agent comes between its call's `sub_agent` and `result` events. `open` gives a sub-agent's
 * events with those of its own sub-agents, and the caller must end them once this generator has ended.
 */
export async function* withSubAgents(
  parentId: string,
  own: Events,
  open: (conversationId: string) => Events,
): AsyncGenerator<TurnEvent, void> {
  const parent: Stream = { events: own };
  const children = new Set<Stream>();
  const arrivals = new Arrivals();
  /** An event of the parent's, or its end, that must wait for a sub-agent's last events. */
  let held: { event: TurnEvent | void } | undefined;
  const holdsUp = ({ source }: Stream, event: TurnEvent | void): boolean =>
    !event || (event.type === 'result' && event.id === source?.callId);

  for (arrivals.request(parent); ;) {
    const arrival = await arrivals.next();
    const { stream } = arrival;
    if ('error' in arrival && (stream === parent || !isGone(arrival.error))) throw arrival.error;
    const arrived = 'event' in arrival ? arrival.event : undefined;
    if (stream === parent) held = { event: arrived };
    else if (!arrived) children.delete(stream);
    else {
      yield { ...arrived, subAgent: arrived.subAgent ?? stream.source };
      arrivals.request(stream);
    }

    const event = held?.event;
    if (!held || [...children].some((child) => holdsUp(child, event))) continue;
    if (!event) return;
    held = undefined;
    yield event;
    if (event.type === 'sub_agent') {
      const { agent, conversationId, id: callId } = event;
      const child = { events: open(conversationId), source: { agent, conversationId, callId, parentId } };
      children.add(child);
      arrivals.request(child);
    }
    arrivals.request(parent);
  }
}

/** Temporal deletes a finished sub-agent after the namespace's retention period, while its parent may live on. */
function isGone(error: unknown): boolean {
  return error instanceof AgentError && error.code === 'not_found';
}

/** Unlike `Promise.race` in a loop, this leaves nothing behind on a stream that is silent for long. */
class Arrivals {
  private readonly ready: Arrival[] = [];
  private wake?: () => void;

  request(stream: Stream): void {
    const add = (arrival: Arrival): void => {
      this.ready.push(arrival);
      this.wake?.();
    };
    stream.events.next().then(
      ({ value }) => add({ stream, event: value }),
      (error: unknown) => add({ stream, error }),
    );
  }

  async next(): Promise<Arrival> {
    if (this.ready.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.ready.shift() as Arrival;
  }
}
