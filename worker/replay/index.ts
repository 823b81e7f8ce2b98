// Tries a changed agent on recorded conversations. It needs no Temporal, and changes nothing that is stored.
import { EventEmitter, once } from 'node:events';
import { z } from 'zod';
import { describeError } from '../../activities/runtime/retry';
import { familyOf, isAgent } from '../../agent/agent';
import type { Agent } from '../../agent/types';
import { checkOptions } from '../../options/check';
import { abortSignal, callback, satisfying } from '../../options/values';
import { portable, type Message } from '../../protocol/messages';
import { checkRecording, turnsOf, type Recording } from '../../protocol/recording';
import { addUsage, type Usage } from '../../protocol/usage';
import { askingLive, BatchAsker } from './asking';
import { replayTurn, type Subject, type TurnJob } from './replay-turn';
import type { ReplayedTurn, ReplayReport, ReplaySettings } from './report';
import { loadSubject } from './subjects';

export interface Case {
  /** The changed agent, whose definition Claude is sent. */
  agent: Agent;
  /** What `export` writes. */
  recording: Recording | Message[];
  /** Agents that `agent` hands off to by name. */
  agents?: readonly Agent[];
}

const definedAgent = satisfying('made with defineAgent', isAgent);
const caseAgents = z.strictObject({ agent: definedAgent, agents: z.array(definedAgent) });
const limit = satisfying('a number above 0', (value) => typeof value === 'number' && value > 0);
const replaySettings = z
  .strictObject({
    anthropic: satisfying(
      'an Anthropic client, or a function that returns one',
      (given) => typeof given === 'function' || typeof Object(given).beta?.messages?.stream === 'function',
    ),
    context: z.unknown(),
    sameCall: callback(),
    sameAnswer: callback(),
    maxCost: limit,
    maxTokens: limit,
    batch: z.boolean(),
    onProgress: callback(),
    signal: abortSignal,
  } satisfies Record<keyof ReplaySettings, z.ZodType>)
  .partial();

/** Puts each recorded turn to `agent`, on top of the recorded turns before it. No tool runs. */
export async function replay({ agent, recording, agents, ...settings }: Case & ReplaySettings): Promise<ReplayReport> {
  return (await replayAll([{ agent, recording, agents }], settings))[0] as ReplayReport;
}

/** The cases share one spending limit, and one batch for each step. */
export async function replayAll(
  cases: (Case & { name?: string })[],
  settings: ReplaySettings,
): Promise<ReplayReport[]> {
  checkOptions(replaySettings, settings);
  const used = new Set<Agent>();
  try {
    const jobsByCase = cases.map((each) => jobsOf(each, settings, used));
    const jobs = jobsByCase.flat();
    if (jobs.length === 0) throw new Error('There is no turn to replay: Claude has answered none.');
    // Every agent and context is checked before anything is spent.
    for (const [index, { name }] of cases.entries())
      for (const { subjectOf, turn } of jobsByCase[index] ?? [])
        await subjectOf(turn.agent).catch((cause: unknown) => {
          throw name === undefined ? cause : new Error(`Cannot replay ${name}. ${describeError(cause)}`, { cause });
        });
    let done = 0;
    const progress = (): void => settings.onProgress?.({ done: done++, total: jobs.length });
    progress();
    const turns = await (settings.batch ? inBatches : oneByOne)(jobs, settings, progress);
    return jobsByCase.map(({ length }) => reportOf(turns.splice(0, length)));
  } finally {
    await Promise.allSettled([...used].flatMap(({ sources }) => sources.map((source) => source.close())));
  }
}

function jobsOf({ agent, recording: given, agents = [] }: Case, settings: ReplaySettings, used: Set<Agent>): TurnJob[] {
  checkOptions(caseAgents, { agent, agents });
  const recording = checkRecording(given);
  const turns = turnsOf(recording);
  const family = [agent, ...agents].flatMap(familyOf);
  const subjects = new Map<Agent, Promise<Subject>>();
  const subjectOf = (name?: string): Promise<Subject> => {
    // The given agent takes the first one's place, whatever its name.
    const found = (name !== turns[0]?.agent && family.find((each) => each.name === name)) || agent;
    used.add(found);
    if (!subjects.has(found)) subjects.set(found, loadSubject(found, recording, settings));
    return subjects.get(found) as Promise<Subject>;
  };
  const { messages } = recording;
  const sendable = messages.map((message) => portable([message]));
  return turns.map((turn) => ({
    turn,
    opening: messages[turn.from] as Message,
    prefix: () => sendable.slice(0, turn.firstReply).flat(),
    subjectOf,
  }));
}

/** In order, so that each turn reads the last one's prefix from the prompt cache. */
async function oneByOne(jobs: TurnJob[], settings: ReplaySettings, progress: () => void): Promise<ReplayedTurn[]> {
  const ask = askingLive(settings);
  const turns: ReplayedTurn[] = [];
  for (const job of jobs) {
    turns.push(await replayTurn(job, ask, settings));
    progress();
  }
  return turns;
}

async function inBatches(jobs: TurnJob[], settings: ReplaySettings, progress: () => void): Promise<ReplayedTurn[]> {
  const asker = new BatchAsker(settings);
  const changes = new EventEmitter();
  let running = jobs.length;
  const ask: BatchAsker['ask'] = (request) => {
    const reply = asker.ask(request);
    changes.emit('change');
    return reply;
  };
  const turns = Promise.all(
    jobs.map(async (job) => {
      const turn = await replayTurn(job, ask, settings);
      running--;
      progress();
      changes.emit('change');
      return turn;
    }),
  );
  let hasFailed = false;
  turns.catch(() => {
    hasFailed = true;
    changes.emit('change');
  });
  const isOver = (): boolean => hasFailed || running === 0;
  while (!isOver()) await (asker.length < running ? once(changes, 'change') : asker.flush());
  return turns;
}

function reportOf(turns: ReplayedTurn[]): ReplayReport {
  const costs = turns.flatMap(({ cost }) => cost ?? []);
  return {
    same: turns.every(({ same }) => same),
    turns,
    usage: turns.reduce<Usage>((sum, { usage }) => addUsage(sum, usage), {}),
    cost: costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : undefined,
  };
}
