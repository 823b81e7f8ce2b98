// Merges the events of an agent with those of its sub-agents.
import { AgentError } from '../../protocol/agent-error';
import type { SubAgentSource, TurnEvent } from '../../protocol/public';

interface Stream<Item> {
  items: AsyncIterator<Item | TurnEvent, void>;
  /** Absent for the agent's own. `startedBy` told of the sub-agent's start. */
  child?: { source: SubAgentSource; startedBy: Item };
}

type Arrival<Item> = { stream: Stream<Item> } & ({ item: Item | TurnEvent | void } | { error: unknown });

/** An agent's own items are its events, or carry them. */
interface Merging<Item> {
  /** Gives a sub-agent's events with those of its own sub-agents. The caller must end them once the merge has ended. */
  open: (conversationId: string) => AsyncIterator<TurnEvent, void>;
  eventOf: (item: Item) => TurnEvent | undefined;
  /** Makes an item of a sub-agent's event. */
  itemOf: (event: TurnEvent, startedBy: Item, latest: Item) => Item;
}

/** Everything from a sub-agent comes between its call's `sub_agent` and `result` events. */
export async function* withSubAgents<Item>(
  parentId: string,
  own: AsyncIterator<Item, void>,
  { open, eventOf, itemOf }: Merging<Item>,
): AsyncGenerator<Item, void> {
  const parent: Stream<Item> = { items: own };
  const children = new Set<Stream<Item>>();
  const arrivals = new Arrivals<Item>();
  /** An item of the parent's, or its end, that must wait for a sub-agent's last events. */
  let held: { item?: Item } | undefined;
  let latest: Item | undefined;

  for (arrivals.request(parent); ;) {
    const arrival = await arrivals.next();
    const { stream } = arrival;
    if ('error' in arrival && (stream === parent || !isGone(arrival.error))) throw arrival.error;
    const arrived = 'item' in arrival ? arrival.item : undefined;
    if (!stream.child) held = { item: arrived as Item | undefined };
    else if (!arrived) children.delete(stream);
    else {
      const { subAgent = stream.child.source, ...event } = arrived as TurnEvent;
      yield itemOf({ ...event, subAgent }, stream.child.startedBy, latest as Item);
      arrivals.request(stream);
    }

    const item = held?.item;
    const event = item === undefined ? undefined : eventOf(item);
    const holdsUp = ({ child }: Stream<Item>): boolean =>
      item === undefined || (event?.type === 'result' && event.id === child?.source.callId);
    if (!held || [...children].some(holdsUp)) continue;
    if (item === undefined) return;
    [held, latest] = [undefined, item];
    yield item;
    if (event?.type === 'sub_agent') {
      const { agent, conversationId, id: callId } = event;
      const source = { agent, conversationId, callId, parentId };
      const child = { items: open(conversationId), child: { source, startedBy: item } };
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
class Arrivals<Item> {
  private readonly ready: Arrival<Item>[] = [];
  private wake?: () => void;

  request(stream: Stream<Item>): void {
    const add = (arrival: Arrival<Item>): void => {
      this.ready.push(arrival);
      this.wake?.();
    };
    stream.items.next().then(
      ({ value }) => add({ stream, item: value }),
      (error: unknown) => add({ stream, error }),
    );
  }

  async next(): Promise<Arrival<Item>> {
    if (this.ready.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.ready.shift() as Arrival<Item>;
  }
}
