// Pairs the calls of a replayed turn with the recorded ones. Each recorded call can be matched once.
import { canonicalJson, type ResultBlock } from '../../protocol/messages';
import type { RecordedStep } from '../../protocol/recording';
import type { ReplayCall, ReplaySettings } from './report';

export interface RecordedCall extends ReplayCall {
  result?: ResultBlock;
}

export function callsOf(steps: RecordedStep[]): RecordedCall[] {
  return steps.flatMap(({ calls }, index) =>
    calls.map(({ call, result }) => ({ step: index + 1, tool: call.name, input: call.input, result })),
  );
}

export function withoutResult({ step, tool, input }: RecordedCall): ReplayCall {
  return { step, tool, input };
}

/** Takes a match for each of a step's calls out of `unused`. Equal inputs go first, and then the same step. */
export async function takeMatches(
  unused: Set<RecordedCall>,
  calls: ReplayCall[],
  sameCall: ReplaySettings['sameCall'],
): Promise<(RecordedCall | undefined)[]> {
  const isEqual = (recorded: ReplayCall, call: ReplayCall): boolean =>
    canonicalJson(recorded.input) === canonicalJson(call.input);
  const matches = calls.map((): RecordedCall | undefined => undefined);
  for (const isMatch of sameCall ? [isEqual, sameCall] : [isEqual]) {
    for (const [index, call] of calls.entries()) {
      const candidates = [...unused].filter(({ tool }) => tool === call.tool);
      for (const recorded of candidates.sort((a, b) => Math.abs(a.step - call.step) - Math.abs(b.step - call.step))) {
        if (matches[index] || !(await isMatch(withoutResult(recorded), call))) continue;
        matches[index] = recorded;
        unused.delete(recorded);
      }
    }
  }
  return matches;
}
