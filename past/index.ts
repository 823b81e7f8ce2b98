// The only code that knows of earlier releases. A run that one of them began goes on with the workflow that it had,
// and moves to the engine by a rollover at its next step.
import { workflowInfo } from '@temporalio/workflow';
import type { AgentInput } from '../protocol/internal/input';
import type { View } from '../protocol/internal/reads';
import type { ResultBlock } from '../protocol/messages';
import type { Lines } from '../protocol/pages';
import { load, readView, type State } from '../workflows/engine';
import type { Snapshot } from './forms';
import { thaw } from './frozen.generated';
import { migrate } from './migrate';

interface Seams {
  mustLeave: boolean;
  /** The signals that only the engine knows. They go to it with the rollover. */
  kept: { name: string; payload: unknown }[];
  keeps(name: string, payload: unknown): boolean;
  readLog(view: Extract<View, { name: 'log' }>, snapshot: string[], earlyResults: ResultBlock[]): Lines;
}

interface Frozen {
  claudeAgent(input: unknown): Promise<never>;
  /** Gives 0.1.0's saved state the form of 0.2.0's. */
  readSnapshot(lines: string[]): Snapshot;
}

const NEWER_SIGNALS = ['replace', 'withdraw'];

/** Adds no await, since the frozen code's commands depend on how many there are. */
export function runFrozen(input: unknown): Promise<never> {
  const kept: Seams['kept'] = [];
  const frozen = thaw({
    // A run that begins here while it is live was kept off the engine by the host's `patchActivationCallback`.
    mustLeave: workflowInfo().unsafe.isReplaying,
    kept,
    keeps: (name, payload) => NEWER_SIGNALS.includes(name) && kept.push({ name, payload }) > 0,
    readLog: (view, snapshot, earlyResults) =>
      readView(migrate(frozen.readSnapshot(snapshot), Date.now(), earlyResults), view),
  } satisfies Seams) as Frozen;
  return frozen.claudeAgent(input);
}

/** An earlier release named a handover's state otherwise. Its workers cannot read today's, and so leave it to others. */
export function readInput(input: AgentInput): AgentInput {
  const { state: saved, signals = [] } = (input?.handover ?? {}) as { state?: never; signals?: [] };
  return saved ? { ...input, handover: { saved, signals } } : input;
}

/** Takes the saved state of any release. */
export function readState(lines: string[], now: number): State {
  if (/^\{"version":(?!1,)/.test(lines[0] ?? '')) return load(lines);
  return migrate((thaw({}) as Frozen).readSnapshot(lines), now);
}

/** During a deploy, a worker of 0.2.0 may run an activity. It wrapped the results that 0.1.0 would have misread. */
export function readResult(value: unknown): unknown {
  const { hidden, ...rest } = Object(value) as { hidden?: object; value?: null };
  return hidden && rest.value === null ? hidden : value;
}
