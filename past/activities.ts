// A frozen run, and an activity that was pending at a deploy, still ask in the way of their release.
import type { Activities } from '../protocol/internal/activities';
import { keyOfTurn } from './turn-key';

export function withPastActivities(current: Activities): Activities {
  const adapted: Activities = {
    ...current,
    'claudeAgent.turnEnded': ({ turn, ...report }) =>
      current['claudeAgent.turnEnded']({
        ...report,
        turn: { ...turn, key: turn.key ?? keyOfTurn(report.conversationId, turn) },
      }),
  };
  // An agent with `onReply` had these names, which no worker of 0.1.0 could serve.
  return Object.assign(adapted, {
    'claudeAgent.checkedAsk': adapted['claudeAgent.ask'],
    'claudeAgent.checkedSummarize': adapted['claudeAgent.summarize'],
  });
}
