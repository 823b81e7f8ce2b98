import { Worker } from '@temporalio/worker';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { exposedName } from '../../dist/mcp/names';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { fixture, list, resultsOf, textOf, toolNamesIn } from '../fixtures/mcp';
import { handWritten, respond } from '../fixtures/mcp/http';
import { answer, eventually, historiesOf, resultsIn, setUp, untilStatus } from '../support';

describe('names', () => {
  test('tools with illegal, alike and long names each reach their own original', async () => {
    const names = ['calendar.create-event', 'calendar/create-event', 'calendar_create-event', '日历', 'x'.repeat(128)];
    const server = fixture({ tools: names });
    const world = await setUp({ tools: [server.source()] });
    const results = await resultsOf(world, ...names.map((name) => [exposedName('fix', name)]));
    expect(results.map(textOf)).toEqual(names.map((name) => `ran ${name}`));
    expect(world.claude.rejections).toEqual([]);
  });
});

describe('settings', () => {
  test('a gate on a misspelt tool blocks the turn before Claude is asked', async () => {
    const source = fixture({ tools: ['pay'] }).source({ perTool: { pya: { approval: true } } });
    const { chat, claude } = await setUp({ tools: [source] });
    await chat.send('Pay');
    expect((await untilStatus(chat, 'blocked')).blocked.reason).toBe(
      'The MCP server "fix" cannot be used: its settings name the tool "pya", which it does not have. It has: pay.',
    );
    expect(claude.requests).toEqual([]);
  });
});

describe('listing', () => {
  test('is done once for all conversations, and again when the server announces a change', async () => {
    const server = fixture({ tools: ['announce', 'a', 'b'] });
    const world = await setUp({ tools: [server.source({ shared: true })] });
    expect(server.received('initialize')).toEqual([]);
    await resultsOf(world, ['fix__a'], ['fix__b']);
    server.plan({ tools: ['announce', 'c'] });
    await resultsOf(world, ['fix__announce']);
    expect(toolNamesIn(world.claude.requests.at(-1))).toEqual(['fix__a', 'fix__announce', 'fix__b']);
    expect(server.received('tools/list').map(({ params }) => params.cursor)).toEqual([undefined, '2']);

    expect((await resultsOf(world, ['fix__c'])).map(textOf)).toEqual(['ran c']);
    const [{ pid }, ...others] = server.received('initialize');
    expect(others).toEqual([]);
    await world.worker.stop();
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  });

  test('is done again at an upgrade, however long the server says that its list lasts', async () => {
    const server = fixture({ tools: ['a'], ttlMs: 3_600_000 });
    const { chat, claude } = await setUp({ script: ['One', 'Two'], tools: [server.source()] });
    await answer(chat, 'Hi');
    server.plan({ tools: ['b'] });
    await chat.upgrade();
    await answer(chat, 'Hi');
    expect(claude.requests.map(toolNamesIn)).toEqual([['fix__a'], ['fix__b']]);
  });

  test('heartbeats go on while it hangs, its death blocks the turn, and a new process cures that', async () => {
    const server = fixture({ hang: true });
    const { chat, client, id } = await setUp({ script: ['Hello'], tools: [server.source({ listTimeout: '5m' })] });
    const turn = await chat.send('Hi');
    const { pid } = await eventually(() => server.received('tools/list')[0]);
    const beats = new Set();
    await eventually(async () => {
      const [{ lastHeartbeatTime }] = (await client.workflow.getHandle(id).describe()).raw.pendingActivities;
      return lastHeartbeatTime && beats.add(JSON.stringify(lastHeartbeatTime)).size >= 3;
    });

    process.kill(pid);
    const { blocked } = await untilStatus(chat, 'blocked');
    expect(blocked.reason).toContain('"fix" cannot be used: its process ended');
    server.plan({ tools: ['a'] });
    await chat.resume();
    expect((await turn.result()).text).toBe('Hello');
  });

  test('a worker whose server has changed, or is down for a moment, goes on with the recorded list', async () => {
    const server = fixture({ tools: ['a', 'b'] });
    const limits = { missingToolGrace: 1 };
    const { chat, claude, client, id, worker, startWorker } = await setUp({ tools: [server.source()], limits });
    const callBoth = async () => {
      claude.play([reply.calls(['fix__a', 'fix__b'].map((name) => ({ name, input: {} }))), 'Done']);
      await answer(chat, 'Go');
      return resultsIn(claude.requests.at(-1)).map(textOf);
    };
    expect(await callBoth()).toEqual(['ran a', 'ran b']);

    await worker.stop();
    server.plan({ tools: ['c', 'b'] });
    const source = server.source();
    await startWorker(defineAgent({ name: 'test', tools: [source], limits }));
    expect(await callBoth()).toEqual([expect.stringContaining('"fix__a" has been removed'), 'ran b']);

    server.plan({ exit: true });
    await source.close();
    const starts = server.received('initialize').length;
    const answered = callBoth();
    await eventually(() => server.received('initialize').length > starts);
    server.plan({ tools: ['a', 'b'] });
    // Whichever call ends first says that its session is a new one.
    const [a, b] = await answered;
    expect([a, b].filter((text) => text.includes('in a new session'))).toHaveLength(1);
    expect([a, b].map((text) => text.split('\n').at(-1))).toEqual(['ran a', 'ran b']);
    expect(server.received('initialize').length).toBeGreaterThan(starts + 1);
    expect(new Set(claude.requests.map(({ body }) => JSON.stringify(body.tools))).size).toBe(1);
    await Worker.runReplayHistory(await workflowCode({}), (await historiesOf(client, id))[0], id);
  });
});

describe('calls', () => {
  test('a union at the root is described to Claude, and enforced before the server is called', async () => {
    const inputSchema = { type: 'object', anyOf: [{ required: ['id'] }, { required: ['email'] }] };
    const server = fixture({ tools: [{ name: 'find', inputSchema }] });
    const world = await setUp({ tools: [server.source()] });
    const [bad, good] = await resultsOf(world, ['fix__find', {}], ['fix__find', { id: 1 }]);
    expect(world.claude.requests[0].body.tools[0].input_schema.description).toContain('{"required":["email"]}');
    expect([textOf(bad), textOf(good)]).toEqual([expect.stringContaining('Invalid input'), 'ran find']);
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('unusual results and refusals are readable, and none is retried', async () => {
    const server = fixture({ tools: ['answer'] });
    const world = await setUp({ tools: [server.source()] });
    const text = (value) => ({ type: 'text', text: value });
    const pdf = { uri: 'file:///a.pdf', mimeType: 'application/pdf', blob: btoa('%PDF-1.4') };
    const cases = [
      [{ result: { content: [] } }, '(no output)'],
      [{ result: { structuredContent: { rows: [] } } }, '{"rows":[]}'],
      [{ result: { content: [text('One row')], structuredContent: { id: 7 } } }, 'One row\n{"id":7}'],
      [{ result: { content: [{ type: 'resource', resource: pdf }] } }, '[Resource file:///a.pdf]\n<document>'],
      [
        { result: { content: [{ type: 'image', mimeType: 'image/bmp', data: btoa('BM') }] } },
        '[2 bytes of image/bmp, which cannot be shown]',
      ],
      [{ result: { isError: true, content: [text('No such row')] } }, 'No such row', true],
      [{ result: { content: [{ type: 'smell' }] } }, '{"type":"smell"}'],
      [{ error: { code: -32602, message: 'Bad row' } }, 'MCP error -32602: Bad row', true],
    ];
    const results = await resultsOf(world, ...cases.map(([input]) => ['fix__answer', input]));
    expect(results.map((result) => [textOf(result), result.is_error])).toEqual(cases.map((each) => [each[1], each[2]]));
    expect(server.received('tools/call')).toHaveLength(cases.length);
  });

  test('a call whose server dies is sent once, unless the tool is marked as safe to repeat', async () => {
    const server = fixture({ tools: [{ name: 'dieOnce', annotations: { idempotentHint: true } }, 'die'] });
    const world = await setUp({ tools: [server.source()] });
    expect((await resultsOf(world, ['fix__dieOnce'])).map(textOf)).toEqual(['survived']);
    expect(textOf((await resultsOf(world, ['fix__die']))[0])).toContain(
      'The MCP server "fix" failed during a call, whose outcome is unknown: its process ended',
    );
    expect(server.received('tools/call').map(({ params }) => params.name)).toEqual(['dieOnce', 'dieOnce', 'die']);
  });

  test('a call that is refused with 429 is sent again after Retry-After, and a last refusal did not run', async () => {
    const times = [];
    const onCall = (response, id) =>
      times.push(performance.now()) === 2
        ? respond(response, { id, result: { content: [{ type: 'text', text: 'paid' }] } })
        : response.writeHead(429, { 'retry-after': times.length === 1 ? '2' : '0' }).end();
    const world = await setUp({ tools: [await handWritten({ onCall }, { atMostOnce: true })] });
    expect((await resultsOf(world, ['web__pay'])).map(textOf)).toEqual(['paid']);
    expect(times[1] - times[0]).toBeGreaterThan(1900);
    const refusal = textOf((await resultsOf(world, ['web__pay']))[0]);
    expect(refusal).toContain('The MCP server "web" refused the call: HTTP 429');
    expect(refusal).not.toMatch(/unknown|may have/);
  });

  test("the text of a server's internal error does not reach Claude", async () => {
    const error = { code: -32603, message: 'postgres://app:canary@db' };
    const source = await handWritten({ onCall: (response, id) => respond(response, { id, error }) });
    const world = await setUp({ tools: [source] });
    expect(textOf((await resultsOf(world, ['web__pay']))[0])).toMatch(/^(?!.*canary).*MCP error -32603/s);
  });

  test("a stop cancels its own call at the server, and leaves another conversation's running", async () => {
    const server = fixture({ tools: ['hold', 'release'] });
    const script = ({ messages }) => (messages.length > 1 ? 'Done' : reply.call('fix__hold', {}));
    const world = await setUp({ script, tools: [server.source({ shared: true })] });
    await world.chat.send('First');
    const [stopped] = await eventually(() => server.received('tools/call').length > 0 && server.received('tools/call'));
    const other = world.agents.conversation('test', { id: `${world.id}-other` });
    const turn = await other.send('Second');
    await eventually(() => server.received('tools/call').length === 2);

    await world.chat.stop();
    await eventually(() => server.received('notifications/cancelled').length > 0);
    await (await list(world.agent.sources[0]))[1].body.run({}, {});
    await turn.result();
    expect(resultsIn(world.claude.requests.at(-1)).map(textOf)).toEqual(['released']);
    expect(server.received('notifications/cancelled')).toMatchObject([{ params: { requestId: stopped.id } }]);
    expect(server.received('initialize')).toHaveLength(1);
  });
});
