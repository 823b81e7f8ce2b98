/** The agent and context that a sender expects. A conversation that has others ignores the sender. */
export interface Claim {
  agent: string;
  context?: unknown;
  /** Compared only if the conversation has one too. */
  owner?: string;
}
