// The contenders, as the benchmark's own process sees them.
import { join } from 'node:path';
import type { Channel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import type { Child } from '../rig/child';
import { historyOf } from '../rig/history';
import { promptOf } from '../task';
import type { Contender, Worker } from './contender';
import { PEERS_FOLDER, peerVersion } from './install-peers';
import type { DbosCalls, OurCalls, StreamsCalls, WorkflowInput } from './settings';

export function agentsOf({ client, settings }: Worker, channel?: Channel): AgentClient {
  return new AgentClient({ client, taskQueue: settings.taskQueue, channel });
}

function onTemporal(name: string, label: string, file: string): Contender {
  return {
    name,
    label,
    file,
    store: 'temporal',
    run({ client, settings: { taskQueue, timeoutMs } }, task) {
      const input: WorkflowInput = { prompt: promptOf(task), steps: task.steps, timeoutMs };
      return client.workflow.execute(name, { workflowId: task.id, taskQueue, args: [input] }) as Promise<string>;
    },
    stored: ({ client }, { id }) => historyOf(client, id),
  };
}

const dbosOf = ({ process }: Worker): Child<DbosCalls> => process as Child<DbosCalls>;

export const oursOf = ({ process }: Worker): Child<OurCalls> => process as Child<OurCalls>;

export const OURS: Contender = {
  ...onTemporal('ours', 'durable-claude', join(__dirname, 'ours.ts')),
  isOurs: true,
  run: async (worker, task) => (await agentsOf(worker).run('bench', { id: task.id, message: promptOf(task) })).text,
};

export const TEXTBOOK = onTemporal('textbook', 'Textbook loop', join(__dirname, 'plain-temporal.ts'));

export const streamsOf = ({ process }: Worker): Child<StreamsCalls> => process as Child<StreamsCalls>;

/** The textbook loop with live text. Only `cost` measures it. */
export const STREAMS: Contender = {
  ...onTemporal(
    'streams',
    `workflow-streams ${peerVersion('@temporalio/workflow-streams')}`,
    join(PEERS_FOLDER, 'streams.ts'),
  ),
  run: async (worker, task) => (await streamsOf(worker).call('watch', task.id, promptOf(task))).answer,
};

export const CONTENDERS: Contender[] = [
  OURS,
  { ...OURS, name: 'local', label: 'durable-claude, local tools', settings: { local: true } },
  onTemporal('floor', 'Temporal floor', join(__dirname, 'plain-temporal.ts')),
  TEXTBOOK,
  onTemporal('vercel', `Vercel AI plugin ${peerVersion('@temporalio/vercel-ai-sdk')}`, join(PEERS_FOLDER, 'vercel.ts')),
  {
    name: 'dbos',
    label: `DBOS ${peerVersion('@dbos-inc/dbos-sdk')}`,
    file: join(PEERS_FOLDER, 'dbos.ts'),
    store: 'postgres',
    run: (worker, task) => dbosOf(worker).call('run', task.id, promptOf(task)),
    rejoin: (worker, { id }) => dbosOf(worker).call('result', id),
    stored: async (worker, { id }) => ({ bytes: await dbosOf(worker).call('storedBytes', id) }),
  },
];
