// How soon a person sees Claude's first words, and how soon their stop takes effect.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool } from 'durable-claude';
import { reply, startHarness, type Harness } from 'durable-claude/testing';
import { spread, table, type Report } from '../report/figures';
import type { Rig } from '../rig/rig';
import type { Plan } from './section';

const toolEvents = new EventTarget();

const wait = defineTool({
  name: 'wait',
  input_schema: { type: 'object' },
  async run(_, { signal }) {
    toolEvents.dispatchEvent(new Event('started'));
    await once(signal, 'abort');
    toolEvents.dispatchEvent(new Event('aborted'));
  },
});

export async function steering(_: Rig, { quick }: Plan): Promise<Report> {
  const harness = await startHarness({ agents: [defineAgent({ name: 'bench', tools: [wait] })] });
  const samples: Sample[] = [];
  try {
    await oneTurn(harness, 0);
    // The pauses differ, so that the samples fall in every phase of the heartbeats and polls.
    for (let index = 0; index < (quick ? 2 : 20); index++) samples.push(await oneTurn(harness, index * 37));
  } finally {
    await harness.close();
  }
  const rows = [
    { name: 'From the first text to a reader', key: 'text', limit: 300 },
    { name: "From `stop` to the turn's end", key: 'ended', limit: 1000 },
    { name: "From `stop` to the tool's signal", key: 'aborted', limit: 1000 },
  ] as const;
  const of = (key: keyof Sample): number[] => samples.map((sample) => sample[key]);
  return {
    text: table(rows.map(({ name, key }) => ({ Delay: name, Milliseconds: spread(of(key)) }))),
    targets: rows.map(({ name, key, limit }) => {
      return { measure: `${name}, at worst`, value: Math.max(...of(key)), bound: 'at most', limit, unit: 'ms' };
    }),
  };
}

type Sample = Record<'text' | 'ended' | 'aborted', number>;

async function oneTurn({ agents, claude }: Harness, pauseMs: number): Promise<Sample> {
  let sentAt = NaN;
  claude.play(async () => {
    await sleep(pauseMs);
    sentAt = performance.now();
    return reply.call('wait', {}, { text: 'One moment, please.', chunkChars: 2, chunkDelayMs: 50 });
  });
  const started = once(toolEvents, 'started');
  const chat = agents.conversation('bench', { id: 'steering' });
  const turn = await chat.send('Go');
  for await (const event of turn.events()) if (event.type === 'text') break;
  const text = performance.now() - sentAt;

  await started;
  await sleep(pauseMs);
  const stoppedAt = performance.now();
  const elapsed = (): number => performance.now() - stoppedAt;
  const aborting = once(toolEvents, 'aborted').then(elapsed);
  await chat.stop();
  const ended = await turn.result().then(() => NaN, elapsed);
  return { text, ended, aborted: await aborting };
}
