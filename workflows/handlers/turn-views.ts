// The `turns` and `request` views. They send the transcript's lines as they are, and the client puts them together.
import { digestOf, toOutline } from '../../protocol/internal/outline';
import type { View } from '../../protocol/internal/reads';
import type {
  LostRequest,
  Place,
  RequestHead,
  StepFacts,
  TurnFacts,
  TurnsHead,
  ViewProblem,
} from '../../protocol/internal/turn-facts';
import { jsonBytes } from '../../protocol/limits';
import { PAGE_CHARS, type Lines } from '../../protocol/pages';
import type { Conversation } from '../state/conversation';
import type { Queued } from '../state/queue';
import type { Entry } from '../state/transcript';
import { checkClaim } from './messages';

const WHY_LOST: Record<LostRequest, string> = {
  rewritten: 'its messages have since been changed, by a compaction, a repair, a change of model or a failed turn',
  upgraded: 'the conversation has since adopted another definition',
  resumed: 'it resumed a paused reply, with a token that is not kept',
};

export function noSuchTurn(id: unknown): ViewProblem {
  return { code: 'not_found', message: `The conversation has no turn with the id ${JSON.stringify(id)}.` };
}

/** The latest turns before `before`: at most `limit`, and beyond the first only as many as fit a page. */
export function turnsView(conversation: Conversation, view: Extract<View, { name: 'turns' }>): Lines {
  const { turnLog, transcript, queue, waits, turn: running } = conversation;
  const { limit = Infinity, before, claim, known } = view;
  const all = [...turnLog.all, ...queue.all.map(queuedTurn)];
  const end = before === undefined ? all.length : all.findLastIndex(({ id }) => id === before);
  const problem = checkClaim(conversation, claim) ?? (end < 0 ? noSuchTurn(before) : undefined);
  if (problem) return withHead({ problem }, []);

  const indexes = indexesByTurn(transcript.entries);
  const chosen: { facts: TurnFacts; places: Place[]; lines: string[] }[] = [];
  // With `known`, nearly all text is left out, and each further query would replay a closed run.
  for (let room = known ? Infinity : PAGE_CHARS, index = end - 1; index >= 0 && chosen.length < limit; index--) {
    const facts = all[index] as TurnFacts;
    const own = indexes.get(facts.number ?? 0) ?? [];
    const entries = own.map((at) => transcript.entries[at] as Entry);
    room -= entries.reduce((sum, { bytes }) => sum + bytes, jsonBytes(facts));
    if (room < 0 && chosen.length > 0) break;
    const places: Place[] = entries.map(({ messageId, turn, step }) =>
      turn === undefined ? {} : step ? { step } : { messageId: messageId ?? facts.id },
    );
    const lines = own.flatMap((at) => transcript.lines(at, at + 1));
    if (running && facts.status === 'running') {
      const results = JSON.stringify({ role: 'user', content: conversation.earlyResults });
      const totals = conversation.withCost(running.usage);
      const steps = conversation.state.pin.definition?.inOrder ? facts.steps.map(withQueuedCalls) : facts.steps;
      chosen.push({ facts: { ...facts, ...totals, steps }, places: [...places, {}], lines: [...lines, results] });
    } else chosen.push({ facts, places, lines });
  }
  chosen.reverse();
  const calls = chosen.flatMap(({ facts }) => facts.steps.flatMap((step) => step.calls ?? []));
  const keys = new Set(calls.map((call) => call.idempotencyKey));
  const head: TurnsHead = {
    turns: chosen.map(({ facts, places }) => ({ facts, places })),
    decisions: waits.decisions.filter(({ id }) => keys.has(id)),
    hasEarlier: chosen.length < end,
  };
  const lines = chosen.flatMap((turn) => turn.lines);
  return withHead(head, known ? toOutline(lines, known) : lines, transcript.revision);
}

export function requestView(conversation: Conversation, view: Extract<View, { name: 'request' }>): Lines {
  const { turnLog, transcript, state } = conversation;
  const { turnId, step: number, claim } = view;
  const turn = turnLog.of(turnId);
  const problem = checkClaim(conversation, claim) ?? (turn ? undefined : noSuchTurn(turnId));
  if (problem || !turn) return withHead({ problem } as RequestHead, []);
  const step = turn.steps.find((each) => each.number === number);
  if (!step && !turn.compacted)
    return withHead({ problem: { code: 'not_found', message: `That turn has no step ${number}.` } }, []);
  const { definition } = state.pin;
  if (typeof step?.request !== 'object' || !definition) {
    const lost = step ? (step.request as LostRequest | undefined) : 'rewritten';
    const why = lost ? WHY_LOST[lost] : 'none was sent, or the step was imported or saved by 0.1.0';
    return withHead({ problem: { code: 'forgotten', message: `That step's request cannot be shown: ${why}.` } }, []);
  }
  const { length, ...variables } = step.request;
  const head = { ...variables, model: step.model, definition } as RequestHead;
  return withHead(head, transcript.lines(0, length), transcript.revision);
}

/** The head says which lines follow, so the view is the same while the head and the transcript's revision are. */
function withHead(head: TurnsHead | RequestHead, lines: string[], revision = 0): Lines {
  const line = JSON.stringify(head);
  return { lines: [line, ...lines], version: digestOf(revision + line) };
}

/** Results and notices belong to the turn before them. */
function indexesByTurn(entries: readonly Readonly<Entry>[]): Map<number, number[]> {
  const indexes = new Map<number, number[]>();
  let latest: number[] = [];
  for (const [index, { turn }] of entries.entries()) {
    if (turn !== undefined) indexes.set(turn, (latest = indexes.get(turn) ?? []));
    latest.push(index);
  }
  return indexes;
}

/** For an agent that runs its calls in order. */
function withQueuedCalls(step: StepFacts): StepFacts {
  const running = step.calls?.findIndex(({ endedAt }) => endedAt === undefined) ?? -1;
  if (running < 0) return step;
  return { ...step, calls: step.calls?.map((call, index) => (index > running ? { ...call, queued: true } : call)) };
}

function queuedTurn({ id, origin, content }: Readonly<Queued>): TurnFacts {
  const messages = [{ id, beforeStep: 1, content: origin ? content.slice(1) : content }];
  return { id, origin: origin ?? 'user', status: 'queued', messages, steps: [], usage: {} };
}
