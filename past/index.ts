// The only code that knows of earlier releases. A run that one of them began goes on with the workflow that it had,
// and moves to the engine by a rollover at its next step.
import type { AgentInput } from '../protocol/internal/input';
import { load, type State } from '../workflows/engine';
import { thaw } from './frozen.generated';
import { migrate } from './migration/state';
import { runOf, Seams, type Frozen } from './seams';

/** Adds no await, since the frozen code's commands depend on how many there are. */
export function runFrozen(input: unknown): Promise<never> {
  const frozen = thaw(new Seams((): Frozen => frozen)) as Frozen;
  return frozen.claudeAgent(input);
}

/** An earlier release named a handover's state otherwise. Its workers cannot read today's, and so leave it to others. */
export function readInput(input: AgentInput): AgentInput {
  const { state: saved, signals = [] } = (input?.handover ?? {}) as { state?: never; signals?: [] };
  return saved ? { ...input, handover: { saved, signals } } : input;
}

/** Takes the saved state of any release. 0.1.0's has no version, and 0.2.0's has the first. */
export function readState(lines: string[], now: number): State {
  if (/^\{"version":(?!1,)/.test(lines[0] ?? '')) return load(lines);
  return migrate((thaw(undefined) as Frozen).readSnapshot(lines), runOf(0), now);
}

/** During a deploy, a worker of 0.2.0 may run an activity. It wrapped the results that 0.1.0 would have misread. */
export function readResult(value: unknown): unknown {
  const { hidden, ...rest } = Object(value) as { hidden?: object; value?: null };
  return hidden && rest.value === null ? hidden : value;
}
