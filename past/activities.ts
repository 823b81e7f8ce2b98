// A frozen run, and an activity that was pending at a deploy, still ask in the way of their release.
import type { Activities, AskRequest, Blocked, SummaryRequest } from '../protocol/internal/activities';
import { DEFAULT_BLOCKED_FOR_MS } from '../protocol/limits';
import { keyOfTurn } from './turn-key';

type Lacking<Request, Field extends keyof Request> = Omit<Request, Field> & Partial<Pick<Request, Field>>;

const NEEDS_PARTS: Blocked = {
  type: 'blocked',
  reason: 'The summary needs several requests. It goes on once a newer worker has the conversation.',
  limitMs: DEFAULT_BLOCKED_FOR_MS,
};

export function withPastActivities(current: Activities): Activities {
  /** 0.1.0 names no definition, so nothing cached may count. It repairs its latest message itself. */
  async function ask(
    request: Lacking<AskRequest, 'repair' | 'definitionMark'>,
  ): ReturnType<Activities['claudeAgent.ask']> {
    const latest = request.length - 1;
    const { definitionMark = String(Math.random()), repair = { freshFrom: latest, own: [latest], rejections: 0 } } =
      request;
    const parcel = await current['claudeAgent.ask']({ ...request, definitionMark, repair });
    // Without `final`, 0.2.0 would try 0.1.0's repairs too.
    if (request.repair && 'value' in parcel && parcel.value.type === 'rejected')
      Object.assign(parcel.value, { final: true });
    return parcel;
  }

  /** 0.1.0 expects the whole summary from one activity, and would take its first part for that. */
  async function summarize(request: Lacking<SummaryRequest, 'part'>): ReturnType<Activities['claudeAgent.summarize']> {
    const parcel = await current['claudeAgent.summarize']({ ...request, part: request.part ?? { offset: 0, key: '' } });
    const isPartial = 'value' in parcel && parcel.value.type === 'summary' && parcel.value.next !== undefined;
    return isPartial && !request.part ? { value: NEEDS_PARTS } : parcel;
  }

  const adapted: Activities = {
    ...current,
    'claudeAgent.ask': ask,
    'claudeAgent.summarize': summarize,
    // 0.2.0 left `agent` empty for an agent with `wrapCall`.
    'claudeAgent.tool': (request) =>
      current['claudeAgent.tool']({ ...request, agent: request.hookOwner ?? request.agent }),
    'claudeAgent.turnEnded': ({ turn, ...report }) =>
      current['claudeAgent.turnEnded']({
        ...report,
        turn: { ...turn, key: turn.key ?? keyOfTurn(report.conversationId, turn) },
      }),
  };
  // 0.2.0 used these names for an agent with `onReply`.
  return Object.assign(adapted, { 'claudeAgent.checkedAsk': ask, 'claudeAgent.checkedSummarize': summarize });
}
