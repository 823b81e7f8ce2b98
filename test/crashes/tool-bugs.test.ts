import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { createWorkflowWorker } from '../../dist/worker/workflow-worker';
import { byStep, crashStage } from '../fixtures/crashes/stage';
import { address, afterTest, connect, eventually, newId, resultsIn, serve, stage, tool, untilStatus } from '../support';

const WORKER = join(__dirname, '..', 'fixtures', 'crashes', 'careless-worker.js');

async function callCareless(names, options = {}) {
  const staged = await stage({ script: [reply.calls(names.map((name) => ({ name, input: {} }))), 'Done'] });
  const { agents, claude, taskQueue } = staged;
  const settings = JSON.stringify({ address, taskQueue, ...options });
  const child = fork(WORKER, [settings], { env: claude.env(), execArgv: [], silent: true });
  const exited = once(child, 'close').then(([code]) => code);
  afterTest(() => (child.kill('SIGKILL'), exited));
  const seen = { log: '', runs: [] as string[] };
  child.stderr.on('data', (text) => (seen.log += text));
  child.on('message', (name: string) => seen.runs.push(name));
  const chat = agents.conversation('test', { id: newId() });
  const whileAlive = (work) => Promise.race([work, exited.then(() => Promise.reject(new Error(seen.log)))]);
  return { ...staged, child, exited, seen, chat, whileAlive, turn: await chat.send('Go') };
}

test.each([
  ['rejection', false],
  ['throw', true],
])(
  'an error that a tool leaves uncaught fails only its call, while a %s from elsewhere ends the process',
  async (kind, debugMode) => {
    const names = ['floats', 'timer', 'emitter', 'unreadable', 'listener', 'late', 'neighbour'];
    const { claude, child, exited, seen, chat, turn, whileAlive } = await callCareless([...names, 'ruled'], {
      debugMode,
    });
    const { approvals } = await whileAlive(untilStatus(chat, 'needs_approval'));
    await whileAlive(chat.deny(approvals[0].id, { by: 'staff' }));
    expect(await whileAlive(turn.result())).toMatchObject({ text: 'Done' });

    expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual([
      expect.stringMatching(/^floats left an error uncaught \(Error\)\. Outcome unknown/),
      expect.stringMatching(/^timer left an error uncaught \(Error\)/),
      expect.stringMatching(/^emitter left an error uncaught \(Error\)/),
      expect.stringMatching(/^unreadable left an error uncaught/),
      'listener failed: It timed out after 20 ms. It may have taken effect. Check before you repeat it.',
      'ok',
      'ok',
      expect.stringContaining('denied'),
    ]);
    expect(seen.runs.toSorted()).toEqual(names.toSorted());
    const logged = { floats: 'Floated', timer: 'Ticked', listener: 'Heard', late: 'Too late', ruled: 'Unruly' };
    await eventually(() => seen.log.includes('Too late'));
    for (const [name, message] of Object.entries(logged)) {
      const entry = seen.log.split('[ERROR]').find((text) => text.includes(`${name} left an error uncaught`));
      expect(entry).toMatch(new RegExp(`Error: ${message}\\n +at .*careless-worker`));
    }

    child.send(kind);
    expect(await exited).toBe(1);
    expect(seen.log).toMatch(/Error: Not from a tool\n +at .*Node\.js v/s);
  },
);

test('a host’s own worker leaves uncaught errors to the host', async () => {
  const { exited, seen, taskQueue } = await callCareless(['timer'], { host: true });
  serve(await createWorkflowWorker({ connection: await connect(), taskQueue, debugMode: true }));
  expect(await exited).toBe(1);
  expect(seen.log).toContain('Error: Ticked');
});

test('a call that takes down every worker gets four chances, and the call beside it still finishes', async () => {
  const calls = [
    { name: 'work', input: { name: 'bystander', ms: 700 } },
    { name: 'fatal', input: {} },
  ];
  const { agents, id, claude, spawnWorker, ran } = await crashStage({ script: byStep(reply.calls(calls), 'Done') });
  let answered = false;
  const answering = agents.run('test', { id, message: 'Go' }).finally(() => (answered = true));
  // One worker at a time, restarted as by a supervisor, so that both calls always share it.
  while (!answered) {
    const { exited } = await spawnWorker({ debugMode: true, heartbeatTimeout: '2s' });
    await Promise.race([exited, answering]);
  }

  expect(ran().filter((name) => name === 'fatal')).toHaveLength(4);
  expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual([
    'bystander done',
    expect.stringMatching(/^The worker was lost during 4 attempts.*Outcome unknown/),
  ]);
}, 180_000);

test('a local call that takes down its workers becomes a normal one, whose crashes are counted', async () => {
  const script = byStep(reply.call('fatal_if_local', {}), 'Done');
  const { client, id, taskQueue, claude, spawnWorker, ran } = await crashStage({ script });
  let answered = false;
  const options = { workflowId: id, taskQueue, workflowTaskTimeout: '2s', args: [{ agent: 'test', message: 'Go' }] };
  const answering = client.workflow.execute('claudeAgent', options).finally(() => (answered = true));
  while (!answered && ran().length < 4) {
    const worker = await spawnWorker({ debugMode: true });
    await Promise.race([worker.exited, answering]);
  }

  expect(ran().length).toBeLessThan(4);
  expect(resultsIn(claude.requests.at(-1))).toMatchObject([{ content: 'ran as a normal activity' }]);
});

test('deploys use up none of a call’s four chances', async () => {
  let runs = 0;
  const { agents, claude, startWorker } = await stage({ script: byStep(reply.call('slow', {}), 'Done') });
  const agent = defineAgent({ name: 'test', tools: [tool('slow', () => (++runs > 5 ? 'ok' : new Promise(() => {})))] });
  const turn = await agents.start('test', { id: newId(), message: 'Go' });
  for (let deploy = 1; deploy <= 5; deploy++) {
    const worker = await startWorker(agent);
    await eventually(() => runs === deploy);
    await worker.stop();
  }
  await startWorker(agent);
  await turn.result();
  expect(resultsIn(claude.requests[1])).toMatchObject([{ content: 'ok' }]);
});
