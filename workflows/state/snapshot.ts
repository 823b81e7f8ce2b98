// The saved state as lines of JSON: first the state with its version, then one line for each message.
import type { Message } from '../../protocol/messages';
import { inferTurns } from './infer-turns';
import { fromRelease010, type State010 } from './release-0.1.0';
import { STATE_VERSION, type SavedState } from './saved-state';
import { TurnState } from './turn';

/**
 * A 0.1.0 worker checks no version, and may get this during a rolling deploy. With the state one level
 * down, that worker finds nothing that it knows and fails its task, which Temporal offers to another.
 */
interface Versioned {
  version: number;
  state: SavedState;
}

export interface Snapshot {
  state: SavedState;
  /** The transcript's messages, each as JSON. */
  messages: string[];
}

export function writeSnapshot({ state, messages }: Snapshot): string[] {
  return [JSON.stringify({ version: STATE_VERSION, state } satisfies Versioned), ...messages];
}

export function readSnapshot([head = '', ...messages]: string[]): Snapshot {
  const state = migrate(JSON.parse(head) as Versioned | State010, messages);
  state.turn &&= Object.assign(new TurnState(state.turn.id), state.turn);
  return { state, messages };
}

function migrate(saved: Versioned | State010, messages: string[]): SavedState {
  if (!('version' in saved)) {
    const state = fromRelease010(saved);
    inferTurns(state, (index) => JSON.parse(messages[index] as string) as Message);
    return state;
  }
  if (saved.version === STATE_VERSION) return saved.state;
  // A plain error fails only the workflow task, so the conversation waits for a newer worker.
  throw new Error(`This conversation's state has version ${saved.version}. It needs a newer durable-claude worker.`);
}
