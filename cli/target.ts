// The conversation that a command works on, and the task queue that it lives on.
import { randomUUID } from 'node:crypto';
import { AgentClient, type Conversation } from '../client';
import { isOpen, Link, memoOf, type Description } from '../client/link';
import { REQUEST_TIMEOUT, within } from '../client/waiting';
import { DEFAULT_TASK_QUEUE } from '../protocol/public';
import type { CommonOptions, StartOptions } from './options';
import { hasStandingWorker } from './pollers';
import { linkTo, openSession, type Session } from './session';
import { assistantSource, chooseAgent, fileSource, type Source } from './source';
import { note } from './terminal/output';

export interface Target {
  session: Session;
  id: string;
  agent: string;
  taskQueue: string;
  stage: 'new' | 'open' | 'ended';
  agents: AgentClient;
  conversation: Conversation;
}

export async function sourceOf({ agents }: CommonOptions): Promise<Source | undefined> {
  return agents === undefined ? undefined : fileSource(agents);
}

export async function existingTarget(id: string, options: CommonOptions): Promise<Target> {
  const session = await openSession(options, await sourceOf(options));
  const link = new Link(session.client, id);
  return found(session, await within('Temporal', { timeout: REQUEST_TIMEOUT }, (deadline) => link.describe(deadline)));
}

/** The conversation under `options.id`, or else the place for a new one. */
export async function anyTarget(session: Session, options: StartOptions, mode: 'serve' | 'store'): Promise<Target> {
  const link = options.id === undefined ? undefined : new Link(session.client, options.id);
  const existing = link && (await within('Temporal', { timeout: REQUEST_TIMEOUT }, (deadline) => link.find(deadline)));
  if (existing) return found(session, existing);

  // A name with no file means an agent that the user's own workers have.
  if (options.agent === undefined) session.source ??= await assistantSource();
  const agent = session.source ? await chooseAgent(session.source, options.agent) : (options.agent as string);
  const id = options.id ?? `${agent}-${randomUUID().slice(-12)}`;
  return withHandles({ session, id, agent, taskQueue: await queueForNew(session, mode), stage: 'new' });
}

export function announce({ session, id, agent }: Target): void {
  note(`${agent}: ${id}`);
  const link = linkTo(session, id);
  if (link) note(`Temporal UI: ${link}`);
}

async function queueForNew(session: Session, mode: 'serve' | 'store'): Promise<string> {
  const { source, options, isEmbedded } = session;
  if (source?.kind === 'sample') return source.ownQueue;
  if (!source || options.taskQueue) return options.taskQueue ?? DEFAULT_TASK_QUEUE;
  if (isEmbedded) return source.ownQueue;
  // On a shared server, the assistant of this folder must not meet the conversations of absent workers.
  const keepsApart = source.kind === 'assistant' && mode === 'serve';
  return keepsApart && !(await hasStandingWorker(session, DEFAULT_TASK_QUEUE)) ? source.ownQueue : DEFAULT_TASK_QUEUE;
}

function found(session: Session, description: Description): Target {
  const { workflowId: id, taskQueue } = description;
  const stage = isOpen(description) ? 'open' : 'ended';
  return withHandles({ session, id, agent: memoOf(description)?.agent ?? '', taskQueue, stage });
}

function withHandles(target: Omit<Target, 'agents' | 'conversation'>): Target {
  const agents = new AgentClient({ client: target.session.client, taskQueue: target.taskQueue });
  return { ...target, agents, conversation: agents.get(target.id) };
}
