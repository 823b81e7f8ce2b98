// What a replay is asked, and what it finds.
import type { ClaudeClient, ClientFor } from '../../activities/claude/client';
import type { Usage } from '../../protocol/usage';

/** The options of `replay` that say how to ask Claude, what counts as the same, and how much to spend. */
export interface ReplaySettings {
  /** The replay's requests are real, and billed. Default: `new Anthropic()`. */
  anthropic?: ClaudeClient | ClientFor;
  /** For a recording that has none, or to replace it. */
  context?: unknown;
  /** Whether two calls to one tool mean the same. It is asked only if their inputs differ. */
  sameCall?(this: void, recorded: ReplayCall, replayed: ReplayCall): boolean | Promise<boolean>;
  /** Whether two final answers mean the same. Default: answers are not compared. */
  sameAnswer?(this: void, recorded: string, replayed: string): boolean | Promise<boolean>;
  /** No request begins once this much is spent. It needs the agent's `prices`. */
  maxCost?: number;
  /** No request begins once this many tokens are spent. */
  maxTokens?: number;
  /** Uses the Message Batches API, at half price. All turns take each step together. */
  batch?: boolean;
  /** Called at the start, and after each turn. */
  onProgress?(this: void, progress: { done: number; total: number }): void;
  /** Aborts the replay. */
  signal?: AbortSignal;
}

/** A tool call that Claude made, in the recording or in the replay. */
export interface ReplayCall {
  /** The step of the turn that made it, counting from 1. */
  step: number;
  /** The tool's name. */
  tool: string;
  /** The input as Claude wrote it. */
  input: unknown;
}

export interface Spent {
  usage: Usage;
  cost?: number;
}

export interface ReplayedTurn extends Spent {
  id: string;
  /** The text of the message that began it. */
  message: string;
  /** Each step made the recorded step's calls, in any order, and `sameAnswer` agreed. */
  same: boolean;
  /** A recording without `turns` has no usage. */
  recorded: { calls: ReplayCall[]; text: string } & Partial<Spent>;
  /** It ends at the first call that the recording does not have. */
  replayed: { calls: ReplayCall[]; text: string };
  /** Why it was not replayed to its end: the spending limit, an error from the API, or how the turn failed. */
  error?: string;
}

/** What `replay` returns. Its usage and cost are those of the replay itself. */
export interface ReplayReport extends Spent {
  /** Every turn was the same. */
  same: boolean;
  /** Each turn, as it was recorded and as it was replayed. */
  turns: ReplayedTurn[];
}
