import { scheduleActivity, scheduleLocalActivity, type ActivityOptions } from '@temporalio/workflow';
import type { Activities, ToolRequest } from '../../protocol/internal/activities';
import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from '../../protocol/limits';

type Result<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;

/**
 * Each activity enforces its own timeout and chooses its own retry delay, by the settings of the worker
 * that runs it. These options apply only when that worker is lost.
 */
const DEFAULTS = {
  startToCloseTimeout: '8 days',
  heartbeatTimeout: DEFAULT_HEARTBEAT_TIMEOUT_MS,
  retry: { initialInterval: '100ms', maximumInterval: '1s' },
  // A stop must not wait for the worker to confirm it.
  cancellationType: 'TRY_CANCEL',
} satisfies ActivityOptions;

export function runActivity<Name extends keyof Activities>(
  name: Name,
  request: Parameters<Activities[Name]>[0],
  options: ActivityOptions & { summary: string },
): Promise<Result<Name>> {
  return scheduleActivity(name, [request], { ...DEFAULTS, ...options, retry: { ...DEFAULTS.retry, ...options.retry } });
}

export function runLocalTool(request: ToolRequest): Promise<Result<'claudeAgent.tool'>> {
  const { startToCloseTimeout, cancellationType } = DEFAULTS;
  const name: keyof Activities = 'claudeAgent.tool';
  return scheduleLocalActivity(name, [request], { startToCloseTimeout, cancellationType, summary: request.tool.name });
}
