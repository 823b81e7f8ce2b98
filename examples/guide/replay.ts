import assert from 'node:assert/strict';
import type Anthropic from '@anthropic-ai/sdk';
import { replay, startHarness } from 'durable-claude/testing';
import { weather } from '../weather/agent';

export async function testChange(file: string, anthropic: Anthropic): Promise<void> {
  // #region replay
  const report = await replay({
    agent: weather,
    recording: file,
    anthropic,
    maxTokens: 200_000,
    sameCall: (recorded, replayed) =>
      JSON.stringify(recorded.input).toLowerCase() === JSON.stringify(replayed.input).toLowerCase(),
    // The words may change, but not the figures.
    sameAnswer: (recorded, replayed) => recorded.match(/\d+/g)?.join() === replayed.match(/\d+/g)?.join(),
  });
  const differences = report.turns.filter((turn) => !turn.same);
  assert.deepEqual(differences, []);
  // #endregion
}

export async function testIncident(file: string): Promise<void> {
  // #region play-back
  await using harness = await startHarness({ agents: [weather] });
  const { changed } = await harness.playBack(file);
  assert.deepEqual(changed, []);
  // #endregion
}
