import { setWorkflowOptions } from '@temporalio/workflow';
import { isOnVersionedWorker } from '../protocol/sdk/versioned-worker';
import { claudeAgentCarrier } from './driver/carrier';
import { claudeAgent } from './claude-agent';

// A conversation outlives any version of a worker. If Worker Versioning pinned it, it would never answer again once
// its first version was gone. Moving is safe, because each release replays the histories of the earlier ones.
const options = (): { versioningBehavior?: 'AUTO_UPGRADE' } =>
  isOnVersionedWorker() ? { versioningBehavior: 'AUTO_UPGRADE' } : {};
setWorkflowOptions(options, claudeAgent);
setWorkflowOptions(options, claudeAgentCarrier);

export { AgentError } from '../protocol/agent-error';
export type { AgentInput } from '../protocol/internal/input';
export type { TurnResult } from '../protocol/public';
export { claudeAgent, claudeAgentCarrier };
export { runAgent } from './host/run-agent';
