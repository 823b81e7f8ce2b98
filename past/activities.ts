// A frozen run, and an activity that was pending at a deploy, still ask in the way of their release.
import type { Activities } from '../protocol/internal/activities';

export function withPastActivities(current: Activities): Activities {
  return {
    ...current,
    'claudeAgent.checkedAsk': current['claudeAgent.ask'],
    'claudeAgent.checkedSummarize': current['claudeAgent.summarize'],
  } as Activities;
}
