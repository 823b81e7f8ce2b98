import { join } from 'node:path';
import { defineAgent, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { setUp, tool, untilStatus } from '../support';

// A parent whose worker was lost gets both in one workflow task, and Temporal delivers signals first.
test("a sub-agent's request for approval is kept when it comes before the news of its start", async () => {
  const child = defineAgent({ name: 'child', tools: [tool('refund', () => 'Refunded', { approval: true })] });
  const { chat } = await setUp({
    tools: [subAgent(child, { description: 'Hands work on.' })],
    script: [reply.call('child', { task: 'Refund it' }), reply.call('refund', {}), 'It is refunded', 'Done'],
    worker: { interceptors: { workflowModules: [join(__dirname, '../fixtures/crashes/late-child-start.js')] } },
  });
  const turn = await chat.send('Go');
  const [approval] = (await untilStatus(chat, 'needs_approval')).approvals;
  await chat.approve(approval.id);

  expect(await turn.result()).toMatchObject({ text: 'Done' });
});
