// What really happened, counted from the ledger and the histories.
import { byPlace, effectsIn, isOutcomeUnknown, recordsIn, type Evidence } from './evidence';
import { CLAUDE_FAULTS, PROCESS_FAULTS } from './plan';

export interface Counts {
  /** A run in which one of these is zero has not tested what it claims to. */
  faults: Record<string, number>;
  work: Record<string, number>;
  /** These depend on timing, and may be zero. */
  chance: Record<string, number>;
}

export function countsOf(evidence: Evidence): Counts {
  const { ledger, workflows, visits } = evidence;
  const effects = effectsIn(evidence);
  const records = recordsIn(evidence);
  const requests = effects.filter(({ by }) => by === 'Claude');
  const toolRuns = effects.filter(({ by }) => by !== 'Claude');
  const rollovers = workflows.flatMap((workflow) => workflow.rollovers);
  const answers = visits.flatMap((visit) => [...visit.answers.values()]);
  const decisions = ledger.filter((entry) => entry.type === 'decision');
  const recordedAt = new Map(records.map(({ place, at }) => [place, at]));
  const faults = [...PROCESS_FAULTS, ...CLAUDE_FAULTS].map((kind): [string, number] => [
    kind,
    ledger.filter((entry) => entry.type === 'fault' && entry.kind === kind).length,
  ]);

  return {
    faults: Object.fromEntries(faults),
    work: {
      conversations: visits.filter((visit) => visit.answers.size > 0).length,
      'messages answered': answers.length,
      'follow-ups': visits.reduce((sum, visit) => sum + Math.max(visit.answers.size - 1, 0), 0),
      'messages sent twice': answers.filter(({ length }) => length > 1).length,
      'Claude requests': requests.length,
      'repeated requests': requests.length - byPlace(requests).size,
      'tool runs': toolRuns.length,
      'repeated tool runs': toolRuns.length - byPlace(toolRuns).size,
      'steps with parallel calls': byPlace(toolRuns.filter(({ place }) => place.endsWith('/c2'))).size,
      'atMostOnce calls cut short': records.filter(isOutcomeUnknown).length,
      approvals: byPlace(decisions.filter(({ verdict }) => verdict === 'approved')).size,
      denials: byPlace(decisions.filter(({ verdict }) => verdict === 'denied')).size,
      'sub-agents': workflows.filter(({ id, type }) => type === 'claudeAgent' && id.includes('/')).length,
      'decisions for sub-agents': byPlace(decisions.filter(({ place }) => /\/c\d+\//.test(place))).size,
      'rollovers in one payload': rollovers.filter((way) => way === 'inline').length,
      'rollovers by carrier': rollovers.filter((way) => way === 'carrier').length,
    },
    chance: {
      'upgrades to a new release': visits.reduce((sum, { upgrades }) => sum + upgrades, 0),
      'lost attempts that began late': effects.filter(({ place, at }) => at > (recordedAt.get(place) ?? Infinity))
        .length,
    },
  };
}
