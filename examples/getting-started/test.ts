import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reply, startHarness } from 'durable-claude/testing';
import { shop } from './agent';

void test('a refund runs only once it is approved', async (t) => {
  const { agents, close } = await startHarness({
    agents: [shop],
    script: [reply.call('refund', { orderId: 'A-1' }), 'Done.'],
  });
  t.after(close);

  const chat = agents.conversation('shop', { id: 'test' });
  const turn = await chat.send('Please refund A-1');
  const seen: string[] = [];
  for await (const event of turn.events()) {
    if (event.type === 'approval') await chat.approve(event.id);
    if (event.type === 'decision') seen.push(event.verdict);
    if (event.type === 'result') seen.push(event.text);
  }
  assert.deepEqual(seen, ['approved', 'Refunded A-1.']);
});
