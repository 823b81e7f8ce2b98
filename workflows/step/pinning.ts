// A conversation records its agent's definition once. A change to it would invalidate Claude's
// thinking signatures and the prompt cache, so it happens only on an upgrade.
import { toFailure } from '../../protocol/agent-error';
import type { Blocked, Failed, NoReply, Pinned, Reply } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import type { Claim } from '../../protocol/internal/claim';
import type { Upgrade } from '../../protocol/public';
import { runActivity } from '../runtime/activities';
import { hasFix } from '../runtime/fixes';
import { mismatchOf } from '../state/claims';
import type { Conversation } from '../state/conversation';
import type { Change } from '../state/pin';
import type { ReadOnly } from '../state/read-only';
import { resume } from './blocked';

export interface Loaded extends ReadOnly<Omit<Pinned, 'mark'>> {
  /** Set if the step's request went along with loading the definition. */
  answer?: Reply | NoReply;
}

export async function ensurePinned(conversation: Conversation): Promise<Loaded | Blocked | Failed> {
  const { definition, upgrade, repin } = conversation.state.pin;
  if (definition && !upgrade && !repin) return { type: 'pinned', definition };
  conversation.setUpgrade(undefined);
  // The agent may still be being deployed. A conversation or a sub-agent waits for it. A plain run fails at once, since
  // it can be started again.
  const { oneTurn, delegation } = conversation.state.start;
  const waitForAgent = !oneTurn || delegation ? true : undefined;
  const pinned = upgrade ?? (await loadDefinition(conversation, waitForAgent));
  if (pinned.type !== 'pinned') return pinned;
  if (definition && !upgrade && losesHook(definition, pinned.definition)) return { type: 'pinned', definition };
  conversation.adopt(pinned);
  return pinned;
}

/** Only an upgrade may take these away. Otherwise a worker that lacks a guard could lift it by loading the agent again. */
function losesHook({ hooks = [] }: ReadOnly<Definition>, next: ReadOnly<Definition>): boolean {
  return hooks.some((hook) => hook !== 'onApprovalRequest' && hook !== 'onCompact' && !next.hooks?.includes(hook));
}

/** A change of agent or context that came in a turn's last step must not wait for the next turn to show. */
export function adoptPendingClaim(conversation: Conversation): void {
  const { upgrade } = conversation.state.pin;
  if (!upgrade?.claim) return;
  conversation.setUpgrade(undefined);
  conversation.adopt(upgrade);
}

/** Takes the definition that workers now have. A running turn adopts it at its next step. */
export async function upgrade(
  conversation: Conversation,
  given: Upgrade,
): Promise<{ changed: boolean; agent?: string }> {
  const changes = (given.agent !== undefined || given.context !== undefined) && hasFix('upgrade-options');
  const pinned = await loadUpgrade(conversation, changes ? given : {});
  const { start, pin } = conversation.state;
  if (pinned.type === 'failed') throw toFailure(pinned.problem, pin.sealed);
  if (pinned.type === 'blocked') throw toFailure({ code: 'blocked', message: pinned.reason }, pin.sealed);
  const claim = pinned.claim ?? start;
  const changed = JSON.stringify(pinned.definition) !== JSON.stringify(pin.definition) || !isSameClaim(claim, start);
  conversation.setUpgrade(conversation.turn ? pinned : undefined);
  if (conversation.turn) resume(conversation);
  else conversation.adopt(pinned);
  // A 0.1.0 worker ignores the options, and a client can tell by the missing `agent`.
  return changes ? { changed, agent: claim.agent } : { changed };
}

/** Loads the definition for the conversation's agent and context, with these changes to them. */
export async function loadUpgrade(conversation: Conversation, changes: Upgrade): Promise<Change | Blocked | Failed> {
  const latest = (): Claim => conversation.state.pin.upgrade?.claim ?? conversation.state.start;
  for (;;) {
    const base = latest();
    const claim = { agent: changes.agent ?? base.agent, context: changes.context ?? base.context };
    const pinned = conversation.uploads.take(await runPinActivity(conversation, claim));
    // A hand-off or another upgrade came meanwhile, and this one must not undo it.
    if (!isSameClaim(latest(), base)) continue;
    return pinned.type === 'pinned' && !isSameClaim(claim, conversation.state.start) ? { ...pinned, claim } : pinned;
  }
}

function isSameClaim(one: Claim, other: Claim): boolean {
  return mismatchOf(one, [other]) === undefined;
}

function runPinActivity(
  { state }: Conversation,
  { agent, context }: Claim,
  waitForAgent?: true,
): ReturnType<typeof runActivity<'claudeAgent.pin'>> {
  const request = { agent, context, owner: state.start.owner, waitForAgent };
  return runActivity('claudeAgent.pin', request, { summary: 'Load the agent' });
}

async function loadDefinition(conversation: Conversation, waitForAgent?: true): Promise<Pinned | Blocked | Failed> {
  return conversation.uploads.take(await runPinActivity(conversation, conversation.state.start, waitForAgent));
}
