import { defineAgent, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { eventually, latch, tool, untilStatus } from '../support';
import { partsOf, serveChat, userMessage } from './support';

const SECRET = 'margin-0.4';
const input = { note: SECRET };

test('no route tells a page the reasoning, or a call’s input, progress, result or error', async () => {
  const finish = latch();
  const child = defineAgent({ name: 'child', model: 'claude-haiku-5-5' });
  const ran = { type: 'bash_code_execution_result', stdout: SECRET, stderr: '', return_code: 0, content: [] };
  const names = ['read', 'fail', 'refund', 'small', 'sign'];
  const script = [
    reply.calls([...names.map((name) => ({ name, input })), { name: 'child', input: { task: SECRET } }], {
      thinking: SECRET,
    }),
    reply.blocks([
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'bash_code_execution', input },
      { type: 'bash_code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: ran },
      { type: 'text', text: 'Done.' },
    ]),
  ];
  const { id, chat, listening, request, history } = await serveChat({
    tools: [
      tool('read', (_, call) => (call.progress(input), finish.opened)),
      tool('fail', () => Promise.reject(new Error(SECRET)), { retry: { maximumAttempts: 1 } }),
      tool('refund', () => SECRET, { approval: true }),
      tool('small', () => SECRET, { approval: { when: () => false } }),
      tool('sign', undefined, { external: true }),
      subAgent(child, { description: 'Helps.' }),
    ],
    handler: { approvableTools: ['small'] },
    script: ({ model }) => (model === child.model ? SECRET : script.shift()),
  });
  const posted = (await request('', { id, message: userMessage('one') })).text();
  for await (const event of listening.get(id).turn('one').events()) if (event.type === 'progress') break;
  const { approvals, waiting } = await eventually(() =>
    chat.state().then((state) => state.approvals.length > 0 && state.waiting.length > 0 && state),
  );
  const [during, resumed] = [await history(), (await request(`/${id}/stream`)).text()];
  await chat.approve(approvals[0].id, { input: { note: `${SECRET}!` }, reason: SECRET });
  await chat.resolve(waiting[0].id, SECRET);
  finish.open(SECRET);
  await untilStatus(chat, 'idle');

  const replayed = await (await request(`/${id}/stream`)).text();
  for (const seen of [await posted, await resumed, replayed, JSON.stringify([during, await history()])]) {
    for (const name of [...names, 'child', 'bash_code_execution']) expect(seen).toContain(`${name}"`);
    expect(seen).not.toContain(SECRET);
  }
});

test('a citation names a tool’s source only if the page may see that tool, in a later turn too', async () => {
  const found = (name) => ({
    type: 'search_result',
    source: `https://example.com/${name}`,
    title: name,
    content: [{ type: 'text', text: 'Up' }],
    citations: { enabled: true },
  });
  const paper = (title) => ({
    type: 'document',
    title,
    source: { type: 'text', media_type: 'text/plain', data: 'Up' },
    citations: { enabled: true },
  });
  const place = { cited_text: 'Up', start_block_index: 0, end_block_index: 1 };
  const citations = [
    ...['help', 'wiki'].map((title, search_result_index) => {
      return { ...place, type: 'search_result_location', source: found(title).source, title, search_result_index };
    }),
    ...['mine', 'memo'].map((document_title, document_index) => {
      return { ...place, type: 'content_block_location', document_title, document_index };
    }),
  ];
  const citing = reply.blocks([{ type: 'text', text: 'Up.', citations }]);
  const { chat, history } = await serveChat({
    tools: [
      tool('help', () => [found('help')]),
      tool('wiki', () => [found('wiki')]),
      tool('memo', () => [paper('memo')]),
    ],
    handler: { visibleTools: ['help'] },
    script: [reply.calls(['help', 'wiki', 'memo'].map((name) => ({ name, input: {} }))), citing, citing],
  });
  for (const message of [[paper('mine')], 'Sure?']) await (await chat.send(message as any)).result();
  const messages = [(await history())[1], (await history('?limit=1'))[1]];
  for (const at of [0, 1])
    expect(partsOf({ messages }, 'source-', at).map(({ title }) => title)).toEqual(['help', 'mine']);
});
