import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { textOf } from '../fixtures/mcp';
import { fixture } from '../fixtures/mcp/fixture';
import { resultsIn, setUp, tool, untilStatus } from '../support';

async function approveTheCall({ chat, claude }) {
  const turn = await chat.send('Go');
  const [approval] = (await untilStatus(chat, 'needs_approval')).approvals;
  await chat.approve(approval.id);
  await turn.result();
  expect(claude.rejections).toEqual([]);
  return { shown: approval.input, ran: JSON.parse(textOf(resultsIn(claude.requests.at(-1))[0])) };
}

test("a draft-07 server's tuple and odd key work, and the approval shows what the server gets", async () => {
  const inputSchema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    properties: {
      at: { type: 'array', items: [{ type: 'number' }, { type: 'number' }] },
      'zoom[level]': { type: 'integer', default: 3 },
    },
    required: ['at'],
  };
  const world = await setUp({
    tools: [fixture({ tools: [{ name: 'show', inputSchema }] }).source({ approval: true })],
    script({ messages, tools }) {
      const [, zoom] = Object.keys(tools[0].input_schema.properties);
      return messages.length > 1 ? 'Done' : reply.call('fix__show', { at: [1, 2], [zoom]: 9 });
    },
  });
  const input = { at: [1, 2], 'zoom[level]': 9 };
  expect(await approveTheCall(world)).toEqual({ shown: input, ran: input });
});

test('a coerced date runs as the instant that the approval shows', async () => {
  const input = z.object({ at: z.coerce.date() }).meta({ id: 'Booking' });
  const world = await setUp({
    tools: [tool('book', ({ at }) => ({ ms: at.getTime() }), { input, approval: true })],
    script: [reply.call('book', { at: '2027-03-01T10:00:00+02:00' }), 'Done'],
  });
  const { shown, ran } = await approveTheCall(world);
  expect([Date.parse(shown.at), ran.ms]).toEqual([Date.UTC(2027, 2, 1, 8), Date.UTC(2027, 2, 1, 8)]);
});

test('an argument that would lose digits never reaches an MCP server', async () => {
  const server = fixture({ tools: ['find'] });
  const { chat, claude } = await setUp({
    tools: [server.source()],
    script: [reply.calls([{ name: 'fix__find', inputJson: '{"id": 1180591620717411303}' }]), 'Done'],
  });
  await (await chat.send('Go')).result();
  expect(server.received('tools/call')).toEqual([]);
  expect(textOf(resultsIn(claude.requests.at(-1))[0])).toContain('1180591620717411303 has more digits');
});
