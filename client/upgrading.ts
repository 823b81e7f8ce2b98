import { AgentError } from '../protocol/agent-error';
import { checkUpgrade } from '../protocol/input-checks';
import { UPDATES, type Upgrade } from '../protocol/public';
import type { ConversationWorkflow } from './conversation-workflow';
import { readingInput } from './errors';
import { checkOptions } from './known-options';
import type { Deadline } from './waiting';

export async function upgrade(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  options: Upgrade,
): Promise<{ changed: boolean }> {
  checkOptions('an upgrade', options, ['agent', 'context', 'timeout', 'signal']);
  const { agent, context } = options;
  if (agent === undefined && context === undefined) return workflow.update(deadline, UPDATES.upgrade);
  const problem = readingInput('The upgrade', () => checkUpgrade({ agent, context }));
  if (problem) throw new AgentError(problem);
  type Result = { changed: boolean; agent?: string };
  const result = await workflow.update<Result>(deadline, UPDATES.upgrade, { agent, context });
  if (result.agent !== undefined) return { changed: result.changed };
  const message = 'A 0.1.0 worker took this upgrade, and changed neither agent nor context. Replace it, and try again.';
  throw new AgentError({ code: 'request_failed', message });
}
