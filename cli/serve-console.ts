// Gives the console what only a command has: the connection, the agents file, and a view of the workers.
import { relative, sep } from 'node:path';
import { familyOf } from '../agent/agent';
import { parse, toJsonSchema, type JsonSchema, type Schema } from '../agent/schema';
import type { Agent } from '../agent/types';
import { AgentClient } from '../client';
import { ConversationWorkflow } from '../client/conversation-workflow';
import { within } from '../client/waiting';
import { startConsole, type ConsoleOptions } from '../console';
import { freePort, requirePort } from '../dev-server/ports';
import { userName } from './approvals';
import { releaseOnExit } from './lifetime';
import type { CommonOptions } from './options';
import { isServed } from './pollers';
import { linkTo, type Session } from './session';
import { agentToReplay, type Source } from './source';
import { note } from './terminal/output';

export interface ConsoleFlags extends CommonOptions {
  port?: number;
  readOnly?: boolean;
  searchAttributes?: boolean;
  by?: string;
  notice?: string;
}

const USUAL_PORT = 8234;
const TEMPORAL_TIMEOUT = '4s';

export async function serveConsole(session: Session, flags: ConsoleFlags): Promise<void> {
  const { client, channel, source, isEmbedded, namespace } = session;
  const searchAttributes = isEmbedded || flags.searchAttributes;
  const clientOn = (taskQueue: string | undefined): AgentClient =>
    new AgentClient({ client, channel, store: session.store, searchAttributes, taskQueue });
  const queueOf = async (id: string): Promise<string> => {
    const workflow = new ConversationWorkflow(client, id, session.store);
    return (await within('Temporal', { timeout: TEMPORAL_TIMEOUT }, (deadline) => workflow.describe(deadline)))
      .taskQueue;
  };
  const hasWorker = workerCheck(session);
  const knownAgents = await Promise.all([...new Set(source?.agents.flatMap(familyOf))].map(describeAgent));

  const starting = startConsole({
    // On the embedded server, the other commands look for these agents' conversations on their own queue.
    agents: clientOn(flags.taskQueue ?? (isEmbedded ? source?.ownQueue : undefined)),
    everyTaskQueue: flags.taskQueue === undefined,
    clientBeside: async (id) => clientOn(await queueOf(id)),
    hasWorker: async (id) => hasWorker(await queueOf(id)),
    replay: source?.kind === 'file' ? replayer(source) : undefined,
    agentsFile: flags.agents && `./${relative('.', flags.agents).replaceAll(sep, '/')}`.replace('./../', '../'),
    knownAgents,
    port: await (flags.port === undefined ? freePort(USUAL_PORT) : requirePort(flags.port, 'the console')),
    readOnly: flags.readOnly ?? false,
    user: flags.by ?? userName(),
    notice: flags.notice,
    namespace,
    workflowsUrl: linkTo(session, ''),
  });
  const { link } = await releaseOnExit(starting, (started) => started.close());
  note(`Console: ${link}`);
}

/**
 * On the embedded server, the worker of a `run` or `chat` has left with its command. We then start one that only answers
 * queries. On any other server we start none, since it would stay beside the real workers once they were back.
 */
function workerCheck(session: Session): (taskQueue: string) => Promise<boolean> {
  const readers = new Map<string, Promise<unknown>>();
  return async (taskQueue) => {
    const check = (): Promise<boolean> => isServed(session, taskQueue);
    if (await within('Temporal', { timeout: TEMPORAL_TIMEOUT }, (deadline) => deadline.retry(check))) return true;
    if (session.isEmbedded && !readers.has(taskQueue))
      readers.set(
        taskQueue,
        import('./workers.js').then(({ startWorkflowWorker }) => startWorkflowWorker(session, taskQueue)),
      );
    await readers.get(taskQueue);
    return false;
  };
}

async function describeAgent({ name, context, tools }: Agent): Promise<ConsoleOptions['knownAgents'][number]> {
  const results = tools.flatMap(({ name: tool, body }) =>
    'wait' in body && body.wait.result ? [[tool, formSchemaOf(body.wait.result)] as const] : [],
  );
  const needsContext = context !== undefined && 'error' in (await parse(context, undefined));
  return { name, needsContext, context: context && formSchemaOf(context), results: Object.fromEntries(results) };
}

function formSchemaOf(schema: Schema): JsonSchema {
  try {
    return toJsonSchema(schema);
  } catch {
    // JSON Schema cannot express every zod type. The form then takes any JSON.
    return {};
  }
}

function replayer(source: Source): ConsoleOptions['replay'] {
  const { agents, anthropic, sameCall, sameAnswer } = source;
  return async (recording, settings) => {
    const { replay } = await import('../testing/replay/index.js');
    const agent = await agentToReplay(source, recording);
    return replay({ ...settings, agent, agents, recording, anthropic, sameCall, sameAnswer });
  };
}
