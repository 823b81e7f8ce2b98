import { Rejection } from '../errors';
import type { FakeRequest, ScriptedBlock } from '../script';
import { isObject } from './shapes';
import type { Turn } from './turns';

/** For each token that the fake has sent, the assistant turns that it may continue. A script can use one token twice. */
export type Pauses = Map<string, Set<string>>;

export function resumptionToken({ resumption }: FakeRequest): string | undefined {
  return (resumption?.type === 'enabled' && resumption.token) || undefined;
}

export function notePause(pauses: Pauses, turns: Turn[], content: ScriptedBlock[], stopDetails: unknown): void {
  const resumption = isObject(stopDetails) && stopDetails.resumption;
  if (!isObject(resumption) || typeof resumption.token !== 'string') return;
  const continuable = pauses.get(resumption.token) ?? new Set();
  continuable.add(fingerprint([...unfinishedTurn(turns), ...content]));
  // After a refusal, the other model may also start the turn again.
  if (resumption.type === 'available_on_other_model') continuable.add(fingerprint([]));
  pauses.set(resumption.token, continuable);
}

/** A token that the fake did not send cannot be checked, and passes. */
export function checkResumption(request: FakeRequest, turns: Turn[], pauses: Pauses): void {
  const continuable = pauses.get(resumptionToken(request) ?? '');
  if (!continuable || continuable.has(fingerprint(unfinishedTurn(turns)))) return;
  throw new Rejection('messages: The blocks you appended are not the complete blocks returned before the pause.', 400, {
    error_code: 'resumption_request_changed',
  });
}

function unfinishedTurn(turns: Turn[]): Turn['blocks'] {
  const last = turns.at(-1);
  return last?.role === 'assistant' ? last.blocks : [];
}

/** Ignores key order, null fields and cache markers. It also ignores blank text, which no request may hold. */
function fingerprint(blocks: { type: string; text?: unknown }[]): string {
  const isSignificant = ([key, value]: [string, unknown]): boolean => value !== null && key !== 'cache_control';
  return JSON.stringify(
    blocks.filter(({ type, text }) => type !== 'text' || /\S/.test(String(text))),
    (_key, value: unknown) =>
      isObject(value)
        ? Object.fromEntries(
            Object.entries(value)
              .filter(isSignificant)
              .sort(([a], [b]) => (a < b ? -1 : 1)),
          )
        : value,
  );
}
