// Makes a worker with whichever library is loaded.
import Anthropic from '@anthropic-ai/sdk';
import { Worker } from '@temporalio/worker';
import { agentPlugin, createAgentWorker } from 'durable-claude/worker';
import { agentsFor } from './agents';

/** Holds a carrier at its first page, until the worker stops. */
const stallingCarriers = ({ info, cancelled }) => ({
  inbound: { execute: (input, next) => (info.workflowType === 'claudeAgentCarrier' ? cancelled : next(input)) },
});

/** `only` is `workflows` or `activities`, for a worker that takes no other tasks. */
export function createWorker(connection, { claudeUrl, taskQueue, release, ledger, only, stallsCarriers }: any) {
  const ours = {
    agents: agentsFor({ ledger, release }),
    anthropic: new Anthropic({ baseURL: claudeUrl, apiKey: 'fake-claude-key' }),
    rollover: { bytes: 150_000 },
  };
  const interceptors = { activity: stallsCarriers ? [stallingCarriers] : [] };
  const common = { connection, taskQueue, identity: release, shutdownGraceTime: 0, interceptors };
  if (only === 'activities') return Worker.create({ ...common, plugins: [agentPlugin(ours)] });
  return createAgentWorker({ ...common, ...ours, debugMode: true, enableNonLocalActivities: only !== 'workflows' });
}
