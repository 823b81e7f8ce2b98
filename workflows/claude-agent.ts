import { patched } from '@temporalio/workflow';
import { readInput, readResult, readState, runFrozen } from '../past';
import type { AgentInput } from '../protocol/internal/input';
import type { TurnResult } from '../protocol/public';
import type { Usage } from '../protocol/usage';
import { drive } from './driver/driver';

/**
 * A run keeps the revision that it began with, which one patch marker records. To change what the engine does for a
 * history that exists, put the next number first here, and test `state.run.revision`.
 */
const REVISIONS = [1];

/**
 * One conversation with an agent. Given a `message`, it completes with the answer. Given
 * `conversation: true`, it answers `send` signals until `close`, and completes with its usage.
 */
export function claudeAgent(input: AgentInput): Promise<TurnResult | { usage: Usage }> {
  // A host's `patchActivationCallback` can refuse the marker, but only the engine can read what the engine has saved.
  const revision = REVISIONS.find((number) => patched(`engine-${number}`)) ?? (input?.handover?.saved && 1);
  return revision ? drive(readInput(input), revision, { readState, readResult }) : runFrozen(input);
}
