// The guarantees. Each check yields what it finds wrong.
import { byPlace, effectsIn, isOutcomeUnknown, recordsIn, type Evidence } from './evidence';
import type { Effect } from './ledger';
import { customerOf, customersIn, stampsIn } from './names';
import { callsOf } from './plan';

type Check = (evidence: Evidence) => Iterable<string>;

function* oneOutcome(evidence: Evidence): Iterable<string> {
  const records = byPlace(recordsIn(evidence));
  for (const { id, messages } of evidence.plan.conversations) {
    const visit = evidence.visits.find((each) => each.id === id);
    for (const error of visit?.errors ?? []) yield `${id} got ${error}`;
    const said = visit?.transcript.map(({ content }) => content).filter((content) => typeof content === 'string');
    if (said?.join() !== messages.map(({ place }) => place).join())
      yield `${id} sent ${messages.length} messages, and its transcript holds: ${said?.join(', ') || 'none'}`;

    for (const { place, resent } of messages) {
      let last = 1;
      while (evidence.plan.steps.has(`${place}/s${last + 1}`)) last++;
      const recorded = (records.get(`${place}/s${last}`) ?? []).map((record) => `${record.place} ${record.stamp}`);
      const answers = visit?.answers.get(place) ?? [];
      if (recorded.length !== 1) yield `${place} has ${recorded.length} recorded answers`;
      else if (answers.length !== (resent ? 2 : 1) || answers.some((answer) => answer !== recorded[0]))
        yield `${place} was answered "${recorded[0]}", and its sender got ${JSON.stringify(answers)}`;
    }
  }
}

/** Every planned step and call has its result, and what Claude and the customer read is what was recorded. */
function* nothingLost(evidence: Evidence): Iterable<string> {
  const { plan, visits } = evidence;
  const records = byPlace(recordsIn(evidence));
  for (const place of plan.steps.keys()) if (!records.has(place)) yield `${place} has no recorded reply`;
  for (const { place, tool, verdict } of callsOf(plan)) {
    if (tool === 'helper' || verdict === 'denied') continue;
    const [record] = records.get(place) ?? [];
    if (!record?.stamp && !(record && tool === 'charge' && isOutcomeUnknown(record)))
      yield `${place} (${tool}) has no result: ${record?.error ?? 'nothing was recorded'}`;
  }

  const stampsAt = (place: string): string[] => records.get(place)?.flatMap(({ stamp }) => stamp ?? []) ?? [];
  /** The stamps of a task's steps before `end`, in the order of the transcript. A sub-agent leaves only its last. */
  const stampsOf = (task: string, end?: string): string[] => {
    const stamps: string[] = [];
    for (let number = 1; ; number++) {
      const step = plan.steps.get(`${task}/s${number}`);
      if (!step || step.place === end) return stamps;
      stamps.push(...stampsAt(step.place));
      for (const { tool, place } of step.calls)
        stamps.push(...(tool === 'helper' ? stampsOf(place).slice(-1) : stampsAt(place)));
    }
  };
  const messagesOf = (id: string): string[] =>
    plan.conversations.find((each) => each.id === id)?.messages.map(({ place }) => place) ?? [];

  for (const { by, place, saw } of effectsIn(evidence)) {
    if (by !== 'Claude') continue;
    const task = place.slice(0, place.lastIndexOf('/'));
    const messages = messagesOf(customerOf(place));
    const earlier = messages.slice(0, Math.max(messages.indexOf(task), 0));
    if (saw.join() !== [...earlier.flatMap((message) => stampsOf(message)), ...stampsOf(task, place)].join())
      yield `a request for ${place} differs from what was recorded before it`;
  }
  for (const { id, transcript } of visits) {
    const recorded = messagesOf(id).flatMap((message) => stampsOf(message));
    if (stampsIn(transcript).join() !== recorded.join()) yield `the transcript of ${id} differs from what was recorded`;
  }
}

/**
 * Needs no clock. Temporal starts an activity's next attempt only if it has recorded no earlier one. So no recorded
 * work ran again if each place in the plan has one record, and each effect there comes from a distinct attempt of that
 * activity, no later than the recorded attempt. A request that Temporal recorded as interrupted does not count.
 */
function* noneRanAgain(evidence: Evidence): Iterable<string> {
  const records = byPlace(recordsIn(evidence));
  const interruptions = evidence.workflows.flatMap((workflow) => workflow.interruptions);
  const wasInterrupted = ({ attempt }: Effect): boolean =>
    interruptions.some(
      ({ runId, activityId, number }) =>
        runId === attempt.runId && activityId === attempt.activityId && attempt.number <= number,
    );
  const effectsByPlace = byPlace(effectsIn(evidence).filter((effect) => !wasInterrupted(effect)));
  for (const [place, [record, ...again]] of records) {
    if (!record) continue;
    const effects = effectsByPlace.get(place) ?? [];
    const { runId, activityId, number } = record.attempt;
    const numbers = effects.map(({ attempt }) => attempt.number);
    if (again.length > 0) yield `${place} was recorded ${again.length + 1} times`;
    else if (effects.some(({ attempt }) => attempt.runId !== runId || attempt.activityId !== activityId))
      yield `${place} also ran in another activity than the recorded one`;
    else if (numbers.some((each) => each > number) || new Set(numbers).size < numbers.length)
      yield `${place} was recorded at attempt ${number}, and ran at attempts ${numbers.join(', ')}`;
    else if (record.stamp && effects.find(({ attempt }) => attempt.number === number)?.stamp !== record.stamp)
      yield `${place} has a record that its attempt did not make`;
  }
}

function* atMostOnce(evidence: Evidence): Iterable<string> {
  for (const [place, runs] of byPlace(effectsIn(evidence).filter(({ by }) => by === 'charge')))
    if (runs.length > 1) yield `${place} was charged ${runs.length} times`;
}

function* onlyApproved({ ledger }: Evidence): Iterable<string> {
  const approved = new Set<string>();
  for (const entry of ledger) {
    if (entry.type === 'decision' && entry.verdict === 'approved') approved.add(entry.place);
    if (entry.type === 'effect' && entry.by === 'refund' && !approved.has(entry.place))
      yield `${entry.place} was refunded with no approval before it`;
  }
}

function* isolated(evidence: Evidence): Iterable<string> {
  const readers = [
    ...effectsIn(evidence).map(({ by, place, customers }) => ({ who: `${by} at ${place}`, place, customers })),
    ...evidence.visits.map(({ id, answers, transcript }) => ({
      who: id,
      place: id,
      customers: customersIn([[...answers], transcript]),
    })),
  ];
  for (const { who, place, customers } of readers) {
    const strangers = customers.filter((customer) => customer !== customerOf(place));
    if (strangers.length > 0) yield `${who} saw data of ${strangers.join(', ')}`;
  }
}

function* noneStuck({ workflows }: Evidence): Iterable<string> {
  for (const { id, status, failedTasks } of workflows) {
    if (status !== 'COMPLETED') yield `${id} is ${status}`;
    for (const reason of failedTasks) yield `${id} failed a workflow task: ${reason}`;
  }
}

export const CHECKS: Record<string, Check> = {
  'every message has exactly one outcome': oneOutcome,
  'no reply or result was lost or replaced': nothingLost,
  'the fake Claude rejected no request': ({ rejections }) => rejections,
  'no recorded step ran again': noneRanAgain,
  'no atMostOnce tool ran twice': atMostOnce,
  'no gated tool ran unapproved': onlyApproved,
  "no conversation saw another's data": isolated,
  'no workflow is left stuck': noneStuck,
  'no worker failed by itself': ({ accidents }) => accidents,
};
