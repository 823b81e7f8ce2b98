// A conversation records its agent's definition once. A change to it would invalidate Claude's thinking signatures and
// the prompt cache, so it happens only on an upgrade.
import type { Blocked, Failed, Pinned } from '../../../protocol/internal/activities';
import type { Definition } from '../../../protocol/internal/definition';
import { withFormerClaim } from '../state/claims';
import { startActivity } from '../state/jobs';
import { afterFailure } from '../state/life-cycle';
import type { Job, JobEnd, Turn } from '../state/parts';
import { pricesOf } from '../state/spending';
import type { Change, State } from '../state/state';
import { dropThinking, MAX_ADDED_BYTES, messageOf } from '../state/transcript';
import { unpack } from '../state/uploads';
import { sendRequest } from './ask';
import { block } from './blocked';
import { turnOf } from './step';
import { failTurn } from './turns';

/** Says whether the step has its definition and its model. If not, the definition is being loaded. */
export function ensurePinned(state: State, turn: Turn): boolean {
  const { pin, start } = state;
  if (pin.upgrade) adopt(state, pin.upgrade);
  if (pin.definition && !pin.repin) {
    // Another model has another window, and cannot resume this one's reply.
    if (pin.fallback !== turn.fallback) [pin.contextWindow, turn.resumption] = [undefined, undefined];
    pin.fallback = turn.fallback;
    return true;
  }
  const { agent, context, owner, oneTurn, delegation } = start;
  if (mayAskWhilePinning(state, turn)) {
    const added = state.transcript.slots.map((slot) => messageOf(state, slot));
    sendRequest(state, turn, { pin: true, tenant: { context, owner }, added });
    return false;
  }
  // The agent may still be being deployed. A conversation or a sub-agent waits for it. A plain run fails at once, since
  // it can be started again.
  const input = { agent, context, owner, waitForAgent: !oneTurn || delegation ? (true as const) : undefined };
  startActivity(state, { type: 'pin' }, { name: 'claudeAgent.pin', input, summary: 'Load the agent' });
  return false;
}

/**
 * For one short message that nobody watches, the first request loads the definition too, which saves an activity. No
 * budget, steering or compaction can then come before that request.
 */
function mayAskWhilePinning({ start, pin, transcript, queue }: State, turn: Turn): boolean {
  const isPlainRun = start.oneTurn && !start.delegation && !start.watched;
  const isUntouched = !pin.definition && !turn.blocked && queue.length === 0;
  return isPlainRun && isUntouched && transcript.slots.length === 1 && transcript.bytes <= MAX_ADDED_BYTES;
}

export function onPinned(state: State, _: Job<'pin'>, ended: JobEnd): void {
  const turn = turnOf(state);
  const end = unpack<Pinned | Blocked | Failed>(state, ended);
  if ('failure' in end) return failTurn(turn, end.failure);
  if (end.value.type !== 'pinned') return turn.ending ? undefined : onNoDefinition(state, turn, end.value);
  const { definition, upgrade } = state.pin;
  if (definition && losesHook(definition, end.value.definition)) state.pin.repin = false;
  else adopt(state, end.value);
  // An upgrade that came meanwhile is newer.
  state.pin.upgrade = upgrade;
}

/** Only an upgrade may take these away. Otherwise a worker that lacks a guard could lift it by loading the agent again. */
function losesHook({ hooks = [] }: Definition, next: Definition): boolean {
  return hooks.some((hook) => hook !== 'onApprovalRequest' && hook !== 'onCompact' && !next.hooks?.includes(hook));
}

export function onNoDefinition(state: State, turn: Turn, outcome: Blocked | Failed): void {
  state.pin.reportForMs = outcome.reportForMs ?? state.pin.reportForMs;
  if (outcome.type === 'blocked') return block(state, turn, outcome);
  state.pin.sealed = outcome.sealed === true;
  // An agent or a context that is wrong for one message is wrong for them all.
  if (outcome.problem.code !== 'declined') state.lifeCycle = afterFailure(state.lifeCycle, outcome.problem);
  turn.ending = outcome.problem;
}

export function adopt(state: State, { definition, mark, claim }: Change): void {
  const { pin, start, turn, transcript } = state;
  const before = pin.definition;
  if (claim && claim.agent !== start.agent) {
    pin.formerPrices = pricesOf(state);
    // The new agent's guard must see what it is about to answer.
    for (const slot of transcript.slots)
      if (turn?.messageIds.includes(slot.messageId as string) && (turn.origin === 'user' || slot.messageId !== turn.id))
        slot.inherited = true;
  }
  if (claim) {
    state.formerClaims = withFormerClaim(state.formerClaims, start, claim);
    state.start = { ...start, agent: claim.agent, context: claim.context };
  }
  if (turn) turn.fallback = undefined;
  if (before && requestsOf(before) !== requestsOf(definition)) pin.generation++;
  if (before && signedPrefix(before) !== signedPrefix(definition)) dropThinking(state);
  if (before?.request.model !== definition.request.model) pin.contextWindow = undefined;
  // The worker has cached the definition under the mark, with no messages.
  transcript.mark = { id: mark, length: 0 };
  Object.assign(pin, { definition, mark, sealed: definition.sealed, repin: false, upgrade: undefined });
}

/** The parts of a request that a thinking block's signature covers, apart from the messages. */
function signedPrefix({ request: { model, system, tools } }: Definition): string {
  return JSON.stringify([model, system, tools]);
}

/** Everything in a definition that goes into its requests. */
function requestsOf({ request, cachePrefix }: Definition): string {
  return JSON.stringify([request, cachePrefix]);
}
