import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { defaultPayloadConverter } from '@temporalio/common';
import { fault, reply } from 'durable-claude/testing';
import { findTemporalBinary } from '../../dist/dev-server/temporal-binary';
import { support } from '../../examples/support-bot/agent';
import { fakeScript } from '../../examples/support-bot/fake-script';
import { staffChannel } from '../../examples/support-bot/shop';
import { address, eventually, newId, setUp, stage, tool, untilStatus } from '../support';

const refund = tool('refund', () => 'Refunded', { approval: { timeout: '7 days' } });

const detailsOf = async (client, id) =>
  (await client.workflow.getHandle(id).query('__temporal_workflow_metadata')).currentDetails;

/** Splits Markdown at its fences by CommonMark's rules. Only `prose` is rendered as markup. */
function parse(markdown) {
  const prose = [];
  const blocks = [];
  let fence;
  for (const line of markdown.split(/\r\n?|\n/)) {
    const run = /^ {0,3}(`{3,})\s*$/.exec(line)?.[1];
    if (fence && run?.length >= fence.length) fence = undefined;
    else if (fence) blocks.at(-1).push(line);
    else if (run) {
      fence = run;
      blocks.push([]);
    } else if (line !== '') prose.push(line);
  }
  return { prose, blocks };
}

test('every activity and timer has a summary that says what it is', async () => {
  const script = [reply.call('lookup', {}), reply.call('refund', {}), 'Done.'];
  const { chat, client, id } = await setUp({ script, tools: [tool('lookup', () => 'Found'), refund] });
  const turn = await chat.send('Refund it');
  await chat.approve((await untilStatus(chat, 'needs_approval')).approvals[0].id);
  await turn.result();

  const { events } = await client.workflow.getHandle(id).fetchHistory();
  const summaries = (kind) =>
    events
      .filter((event) => event[kind])
      .map((event) => defaultPayloadConverter.fromPayload(event.userMetadata.summary));
  expect(summaries('workflowExecutionStartedEventAttributes')).toEqual(['Agent test']);
  expect(summaries('timerStartedEventAttributes')).toEqual(['Approval of refund']);
  expect(summaries('activityTaskScheduledEventAttributes')).toEqual([
    'Load the agent',
    'Claude, step 1',
    'lookup',
    'Claude, step 2',
    'Check the input of refund',
    'Ask for approval of refund',
    'refund, approved',
    'Claude, step 3',
  ]);
});

test('the details show the status, the waiting call, the exchange, the decision and usage', async () => {
  const usage = { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 2, cache_creation_input_tokens: 1 };
  const script = [reply.call('refund', { order: 7 }, { text: 'I will ask.', usage }), 'It was denied.'];
  const { chat, client, id } = await setUp({ script, tools: [refund], model: 'claude-sonnet-5-6' });
  const turn = await chat.send('Refund order 7');
  const [approval] = (await untilStatus(chat, 'needs_approval')).approvals;
  expect(parse(await detailsOf(client, id))).toEqual({
    prose: [
      '**Status:** needs approval',
      expect.stringMatching(`^\\*\\*Waiting for approval\\*\\* until ${approval.expiresAt.slice(0, 10)} ..:.. UTC$`),
      `Send the update \`approve\` or \`deny\` with \`{"id":"${approval.id}"}\``,
      '**User**',
      '**Claude**',
      '**Usage**',
    ],
    blocks: [
      ['refund {', '  "order": 7', '}'],
      ['Refund order 7'],
      ['I will ask.'],
      ['claude-sonnet-5-6: 10 tokens in, 5 out', '  cache: 2 read, 1 written'],
    ],
  });

  await chat.deny(approval.id, { by: 'staff-1', reason: 'Too late' });
  await turn.result();
  const { prose, blocks } = parse(await detailsOf(client, id));
  expect(prose).toEqual(['**Status:** idle', '**User**', '**Claude**', '**Latest decision**', '**Usage**']);
  expect(blocks.slice(1, 3)).toEqual([['It was denied.'], ['refund denied by staff-1: Too late']]);
});

test('Markdown and HTML from users, Claude, staff and the API stay whole, inside code blocks that fit', async () => {
  const markup = `\`\`\`\n# MARK ![MARK](/x)\r\`\`\`\`\r\n<b>MARK</b>\n${'😀'.repeat(70)} ${'MARK '.repeat(30)}`;
  const script = [
    reply.calls(
      [1, 2].map(() => ({ name: 'refund', input: { note: markup } })),
      { text: markup },
    ),
    fault.status(401, { message: markup }),
  ];
  const { chat, client, id } = await setUp({ script, tools: [refund] });
  const squeeze = (text) => text.replace(/\s/g, '');
  const expectCopies = async (count) => {
    const { prose, blocks } = parse(await detailsOf(client, id));
    expect(prose.join('\n')).not.toContain('MARK');
    expect(blocks.filter((lines) => squeeze(lines.join('')).includes(squeeze(markup)))).toHaveLength(count);
    expect(blocks.flat().filter((line) => Array.from(line).length > 56 || !line.isWellFormed())).toEqual([]);
  };

  await chat.send(markup);
  const { approvals } = await eventually(async () => {
    const state = await chat.state();
    return state.approvals.length === 2 && state;
  });
  await expectCopies(2);
  for (const approval of approvals) await chat.deny(approval.id, { reason: markup });
  await untilStatus(chat, 'blocked');
  await expectCopies(4);
});

test('the details say when they leave out part of an input, or some waiting calls', async () => {
  const calls = Array.from({ length: 11 }, () => ({ name: 'refund', input: { note: 'x'.repeat(5000) } }));
  const { chat, client, id } = await setUp({ script: [reply.calls(calls)], tools: [refund] });
  await chat.send('Refund them all');
  await eventually(async () => (await chat.state()).approvals.length === 11);
  const details = await detailsOf(client, id);
  expect(details.match(/The input is cut here/g)).toHaveLength(10);
  expect(details).toContain('The query `state` has all 11 waiting calls.');
  expect(details.length).toBeLessThan(15_000);
});

test("the manual's commands run a turn, hold a conversation and approve a refund with Temporal's own CLI", async () => {
  jest.spyOn(staffChannel, 'post').mockResolvedValue();
  const { startWorker, taskQueue, agents } = await stage({ script: fakeScript });
  await startWorker(support);
  const id = newId();
  const binary = await findTemporalBinary();
  const manual = readFileSync('docs/host-applications.md', 'utf8');
  const commands = [...manual.matchAll(/```sh\ntemporal (.*?)\n```/gs)].map(([, command]) => command);
  async function next(approvalId = '') {
    const command = commands
      .shift()
      .replace('support-bot', taskQueue)
      .replace('--workflow-id ', `--workflow-id ${id}-`)
      .replace('APPROVAL_ID', approvalId);
    const line = `"$0" ${command} --address ${address} --disable-config-file --output json`;
    const { stdout } = await promisify(execFile)('/bin/sh', ['-c', line, binary], { env: {} });
    return stdout && JSON.parse(stdout);
  }
  const chat = agents.get(`${id}-chat-1`);

  expect((await next()).result.text).toBe('Order A-1002 (MUG-2, MUG-2, $24.00) is shipped.');
  await next();
  await untilStatus(chat, 'needs_approval');
  const [{ approvals }] = (await next()).queryResult;
  expect(approvals).toMatchObject([{ tool: 'refundOrder', input: { orderId: 'A-1001' } }]);
  expect((await next(approvals[0].id)).result).toMatchObject({ verdict: 'approved', by: 'staff-1' });
  await untilStatus(chat, 'idle');
  const [{ messages }] = (await next()).queryResult;
  expect(messages.at(-1).content).toMatchObject([{ text: 'I have refunded $49.00 for order A-1001.' }]);
  await next();
  await untilStatus(chat, 'closed');
  expect(commands).toEqual([]);
});
