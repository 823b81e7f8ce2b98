import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { folderStore } from 'durable-claude/stores';
import { reply } from 'durable-claude/testing';
import { startDevServer } from '../../dist/dev-server/dev-server';
import { answer, isSummary, newFolder, newId, stage, tool } from '../support';

/** The state keeps 10 KB beyond the transcript, and a part has 2.5 KB. */
export const SMALL_ROLLOVER = { bytes: 40_000 };

export const wordsOf = (number) => `Message ${number} `.padEnd(1500, '.');

/** Answers each message with its first two words. It first makes the call that a message such as `call lookUp` names. */
export function echo(request) {
  if (isSummary(request)) return 'They talked.';
  const { content } = request.messages.at(-1);
  const text = typeof content === 'string' ? content : content.findLast(({ type }) => type === 'text')?.text;
  if (text?.startsWith('call ')) return reply.call(text.split(' ')[1], { task: 'Help me' });
  return `Re: ${text?.split(' ').slice(0, 2).join(' ') ?? 'a result'}`;
}

/** An agent with a small window, and a chat of Ann's. With `store: true`, a folder is the store. */
export async function historyStage({ store: given, worker = {}, dataConverter, script = echo, ...options }: any = {}) {
  const folder = newFolder();
  const store = given === true ? folderStore(folder) : given;
  const staged = await stage({ script, store, dataConverter });
  const tools = [tool('lookUp', () => 'Looked up'), ...(options.tools ?? [])];
  const agent = defineAgent({ name: 'test', contextWindow: 3000, ...options, tools });
  const start = (more = {}) => staged.startWorker(agent, { rollover: SMALL_ROLLOVER, ...worker, ...more });
  const id = newId();
  const chat = staged.agents.conversation('test', { id, owner: 'ann' });
  const { client, taskQueue } = staged;
  return {
    ...staged,
    agent,
    id,
    chat,
    folder,
    store,
    start,
    worker: await start(),
    clientWith: (other) => new AgentClient({ client, taskQueue, store: other }),
    async talk(from, to) {
      for (let number = from; number <= to; number++) await answer(chat, wordsOf(number), { messageId: `m${number}` });
    },
  };
}

export const saidIn = (turns) => turns.map(({ id, message, steps }) => [id, message, steps.at(-1)?.text]);

export const saidFrom = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, index) => from + index).map((number) => [
    `m${number}`,
    wordsOf(number),
    `Re: Message ${number}`,
  ]);

/** The workflows that hold pages of an archive. */
export async function logParts({ client, taskQueue }) {
  const found = [];
  const query = `TaskQueue = '${taskQueue}' AND WorkflowType = 'claudeAgentLogPart'`;
  for await (const run of client.workflow.list({ query })) found.push(run);
  return found;
}

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => statSync(join(folder, name)).isFile());

/** For a whole file. Gives a stage on a server that has never heard of any conversation, as after retention. */
export function useForgetfulServer() {
  let starting;
  afterAll(async () => (await starting)?.stop());
  return async (options) =>
    stage({ script: echo, ...options, server: (await (starting ??= startDevServer({}))).address });
}

/** The turns that a follower is told of before it is current. */
export async function followed(chat, options?) {
  const turns = new Map();
  for await (const change of chat.follow(options)) {
    if (change.type === 'current') break;
    if (change.type === 'turn') turns.set(change.turn.id, change.turn);
  }
  return [...turns.values()];
}
