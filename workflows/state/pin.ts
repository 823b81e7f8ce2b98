import type { Pinned } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import type { Claim } from '../../protocol/internal/claim';
import type { Prices } from '../../protocol/usage';
import type { ReadOnly } from './read-only';

/** A definition, with the agent and context that it is for if those change with it. */
export type Change = Pinned & { claim?: Claim };

/** The pinned definition, and what goes with it. Only `Conversation` changes it. */
export interface Pin {
  definition?: Definition;
  /** The mark that came with the definition. It tells a worker whether the one that it has cached is still this one. */
  mark?: string;
  /** A newer definition, which the running turn adopts at its next step. */
  upgrade?: Change;
  /** The fallback model that was asked last. The transcript's thinking is that model's. */
  fallback?: string;
  /** The prices of the agents that had the conversation before, whose models are in its usage. */
  formerPrices?: Prices;
  /** Set if the agent has `onTurnEnd`, but no definition could be loaded to say so. */
  reportForMs?: number;
  /** Claude has replied at least once. Until then nothing depends on the definition, and it can be replaced. */
  answered: boolean;
  /** The next step loads the definition again, in case a deploy has corrected it. */
  repin: boolean;
  /** Failures keep their reasons out of their messages. That is assumed until a worker says that it has no codec. */
  sealed: boolean;
  /** The model's window, once the API has said that it is smaller than the definition's. */
  contextWindow?: number;
}

/** The parts of a request that a thinking block's signature covers, apart from the messages. */
export function signedPrefix({ request: { model, system, tools } }: ReadOnly<Definition>): string {
  return JSON.stringify([model, system, tools]);
}

/** Everything in a definition that goes into its requests. */
export function requestsOf({ request, cachePrefix }: ReadOnly<Definition>): string {
  return JSON.stringify([request, cachePrefix]);
}
