import { defineAgent } from 'durable-claude';
import { eventually, latch, newId, setUp, stage } from '../support';
import { loseNextAnswer } from './support';

const STOPPED = { code: 'stopped' };

/** Claude holds every reply until `release`. */
async function heldChat() {
  const held = latch();
  const staged = await setUp({ script: () => held.opened });
  const untilAsked = (times) => eventually(() => staged.claude.requests.length === times);
  return { ...staged, untilAsked, release: () => held.open('Done') };
}

test('turn.stop() ends its own turn, running or queued, and no other however often it is called', async () => {
  const { agents, chat, claude, untilAsked, release } = await heldChat();
  const running = await chat.send('Running');
  const next = await chat.send('Next');
  const queued = await chat.send('Withdrawn');
  await untilAsked(1);

  await queued.stop();
  await expect(queued.result()).rejects.toMatchObject(STOPPED);
  expect(await chat.state()).toMatchObject({ turnId: running.id, queued: 1 });
  await running.stop();
  await untilAsked(2);
  const stranger = agents.conversation('test', { id: chat.id, context: { customer: 'another' } });
  for (const turn of [running, queued, chat.turn('never sent')]) await turn.stop();
  await expect(stranger.turn(next.id).stop()).rejects.toMatchObject({ code: 'context_mismatch' });
  expect(await chat.state()).toMatchObject({ turnId: next.id, status: 'running' });
  release();

  await expect(running.result()).rejects.toMatchObject(STOPPED);
  expect(await next.result()).toMatchObject({ text: 'Done' });
  expect(JSON.stringify(claude.requests.map(({ body }) => body))).not.toContain('Withdrawn');
});

test('a chat.stop() that is sent again after a network error does not reach the next turn', async () => {
  const { chat, client, untilAsked, release } = await heldChat();
  const [first, second] = [await chat.send('First'), await chat.send('Second')];
  await untilAsked(1);
  loseNextAnswer(client, 'signalWorkflowExecution', () => untilAsked(2));
  await chat.stop();
  expect(await chat.state()).toMatchObject({ turnId: second.id, status: 'running' });
  release();

  await expect(first.result()).rejects.toMatchObject(STOPPED);
  expect(await second.result()).toMatchObject({ text: 'Done' });
});

test('turn.stop() needs no worker, and is harmless after the run has closed', async () => {
  const { agents, claude, startWorker } = await stage();
  const turn = await agents.start('test', { id: newId(), message: 'Go' });
  await turn.stop();
  await startWorker(defineAgent({ name: 'test' }));
  await expect(turn.result()).rejects.toMatchObject(STOPPED);
  await turn.stop();
  expect(claude.requests).toEqual([]);
});
