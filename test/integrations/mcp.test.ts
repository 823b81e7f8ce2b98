import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { defineAgent, mcpServer } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import fc from 'fast-check';
import { exposedName } from '../../dist/agent/mcp/names';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { fixture, newFolder, resultsOf, textOf, toolNamesIn } from '../fixtures/mcp';
import { answer, eventually, historiesOf, resultsIn, setUp, untilStatus } from '../support';

const root = join(__dirname, '..', '..');
const list = (source) => source.list(new AbortController().signal);

describe('names', () => {
  test('tools with illegal, alike and long names each reach their own original', async () => {
    const names = ['calendar.create-event', 'calendar/create-event', 'calendar_create-event', '日历', 'x'.repeat(128)];
    const server = fixture({ tools: names });
    const world = await setUp({ tools: [server.source()] });
    const results = await resultsOf(world, ...names.map((name) => [exposedName('fix', name)]));
    expect(results.map(textOf)).toEqual(names.map((name) => `ran ${name}`));
    expect(world.claude.rejections).toEqual([]);
  });

  test('stay as histories have recorded them', () => {
    expect(exposedName('fix', 'read_file')).toBe('fix__read_file');
    expect(exposedName('fix', 'calendar.create-event')).toBe('fix__calendar_create-event_2c64c672de');
  });

  test('are legal and distinct, even when a tool is named like the stand-in of another', () => {
    const unit = fc.constantFrom('a', '_', '.', '-', '😀', 'b'.repeat(30));
    const property = fc.property(fc.array(fc.string({ unit, maxLength: 4 }), { minLength: 20 }), (given) => {
      const tools = [...new Set([...given, ...given.map((tool) => exposedName('a', tool).slice(3))])];
      const names = ['a', 'a_a', '_a'].flatMap((server) => tools.map((tool) => exposedName(server, tool)));
      expect(names.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([]);
      expect(new Set(names).size).toBe(names.length);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('settings', () => {
  const stdio = { name: 's', command: 'node' };
  const http = { name: 's', url: 'http://127.0.0.1/mcp' };
  test.each([
    [{ name: 's' }, 'either command'],
    [{ ...stdio, ...http }, 'either command'],
    [{ ...stdio, name: 'a__b' }, 'no "__"'],
    [{ ...stdio, args: 'a b' }, 'list of strings'],
    [{ ...stdio, aproval: true }, '"aproval" is unknown'],
    [{ ...stdio, local: true }, 'local is not for MCP tools'],
    [{ ...stdio, tools: { pay: { approval: true } } }, 'Settings go in perTool'],
    [{ ...stdio, tools: ['pay'], perTool: { pya: { approval: true } } }, '"pya", which is not in tools'],
    [{ ...stdio, perTool: { pay: { aproval: true } } }, 'in perTool "pay", the option "aproval"'],
    [{ ...stdio, perTool: { pay: true } }, 'such as { approval: true }'],
    [{ ...http, url: 'localhost:3000' }, 'http:// or https://'],
    [{ ...http, url: 'http://me:secret@127.0.0.1' }, 'Put them in headers'],
    [{ ...http, headers: { authorization: undefined } }, 'header "authorization"'],
    [{ ...http, env: {} }, 'go with command'],
  ])('%j is refused at once', (options: any, message) => {
    expect(() => mcpServer(options)).toThrow(`MCP server "${options.name}": `);
    expect(() => mcpServer(options)).toThrow(message);
  });

  test("a tool's own settings override the server's, and an undefined one does not", async () => {
    const perTool = { a: { approval: false, timeout: '1s' }, b: { atMostOnce: true, approval: undefined } };
    const options = { approval: true, retry: { maximumAttempts: 5 }, perTool };
    const tools = await list(fixture({ tools: ['constructor', 'b', 'a'] }).source(options));
    expect(tools.map(({ policy }) => policy)).toMatchObject([
      { approval: undefined, timeoutMs: 1000, maximumAttempts: 5 },
      { approval: {}, atMostOnce: true, maximumAttempts: 1 },
      { approval: {}, atMostOnce: false, maximumAttempts: 5 },
    ]);
  });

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
  test.each([
    ['a misspelt choice', { tools: ['pay'] }, { tools: ['pya'] }, 'name the tool "pya"'],
    ['a repeated name', { tools: ['a', 'a'] }, {}, 'two of its tools are named "a"'],
    ['endless pages', { tools: ['a'], circle: true }, {}, 'in a circle'],
    ['a missing program', {}, { command: join(__dirname, 'absent') }, 'ENOENT'],
    ['a program that exits', {}, { args: ['-e', ''] }, 'its process ended'],
    ['a program that never answers', {}, { args: ['-e', 'process.stdin.resume()'], listTimeout: 200 }, 'within 200 ms'],
  ])('%s gives an error that names the server', async (_, plan, options, message) => {
    const error = await list(fixture(plan).source(options)).catch((thrown) => thrown);
    expect(error.message).toContain('The MCP server "fix" cannot be used: ');
    expect(error.message).toContain(message);
  });

  test.each([
    { type: 'array' },
    { type: 'object', properties: { a: { type: 'text' } } },
    { type: 'object', properties: { a: { $ref: '#/$defs/absent' } } },
    { $schema: 'http://json-schema.org/draft-07/schema#', type: 'object', properties: { a: { items: [{}] } } },
  ])('a tool with the schema %j is named, and can be hidden', async (inputSchema) => {
    const server = fixture({ tools: ['fine', { name: 'odd', inputSchema }] });
    await expect(list(server.source())).rejects.toThrow(/its tool "odd" cannot be given.*perTool: { "odd": false }/);
    expect(await list(server.source({ perTool: { odd: false } }))).toMatchObject([{ name: 'fix__fine' }]);
  });

  test('is done once for all conversations, and again when the server announces a change', async () => {
    const server = fixture({ tools: ['announce', 'a', 'b'] });
    const world = await setUp({ tools: [server.source()] });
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

  test('a server that hangs past listTimeout is ended, and the next listing starts another', async () => {
    const server = fixture({ hang: true });
    const source = server.source({ listTimeout: '30s' });
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'Date'] });
    const failed = list(source).catch((error) => error.message);
    try {
      await eventually(() => server.received('tools/list')[0]);
      jest.advanceTimersByTime(30_000);
    } finally {
      jest.useRealTimers();
    }
    expect(await failed).toContain('"fix" cannot be used: it did not list its tools within 30000 ms');
    server.plan({ tools: ['a'] });
    expect(await list(source)).toMatchObject([{ name: 'fix__a' }]);
    expect(new Set(server.received('initialize').map(({ pid }) => pid)).size).toBe(2);
  });

  test('a pattern written for another language is taken and enforced', async () => {
    const inputSchema = { type: 'object', properties: { id: { type: 'string', pattern: '^a\\-\\d$' } } };
    const [tool] = await list(fixture({ tools: [{ name: 'find', inputSchema }] }).source());
    expect([tool.parse({ id: 'a-1' }), tool.parse({ id: 'a1' })]).toEqual([
      { value: { id: 'a-1' } },
      { error: expect.stringContaining('must match pattern') },
    ]);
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
    expect(await answered).toEqual(['ran a', 'ran b']);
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
      [{ result: { content: [{ type: 'smell' }] } }, 'The tool ran, but its result is not valid MCP.', true],
      [{ error: { code: -32602, message: 'Bad row' } }, 'MCP error -32602: Bad row', true],
    ];
    const results = await resultsOf(world, ...cases.map(([input]) => ['fix__answer', input]));
    expect(results.map((result) => [textOf(result), result.is_error])).toEqual(cases.map((each) => [each[1], each[2]]));
    expect(server.received('tools/call')).toHaveLength(cases.length);
  });

  test('a server that dies during a call is restarted, and the call repeated unless it is atMostOnce', async () => {
    const server = fixture({ tools: ['dieOnce', 'die'] });
    const source = server.source({ retry: { initialInterval: 10 }, perTool: { die: { atMostOnce: true } } });
    const world = await setUp({ tools: [source] });
    expect((await resultsOf(world, ['fix__dieOnce'])).map(textOf)).toEqual(['survived']);
    expect(textOf((await resultsOf(world, ['fix__die']))[0])).toContain(
      'The MCP server "fix" failed during a call, whose outcome is unknown: its process ended',
    );
    expect(server.received('tools/call').map(({ params }) => params.name)).toEqual(['dieOnce', 'dieOnce', 'die']);
  });

  test("a stop cancels its own call at the server, and leaves another conversation's running", async () => {
    const server = fixture({ tools: ['hold', 'release'] });
    const script = ({ messages }) => (messages.length > 1 ? 'Done' : reply.call('fix__hold', {}));
    const world = await setUp({ script, tools: [server.source()] });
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

  test("a call may take longer than the MCP SDK's own minute", async () => {
    const [hold, release] = await list(fixture({ tools: ['hold', 'release'] }).source());
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
    try {
      const held = hold.body.run({}, {});
      await new Promise(setImmediate);
      jest.advanceTimersByTime(7 * 24 * 3600_000);
      await release.body.run({}, {});
      expect(await held).toEqual([{ type: 'text', text: 'released' }]);
    } finally {
      jest.useRealTimers();
    }
  });

  test("a server's process gets its own variables and no Claude settings", async () => {
    const env = { TOKEN: 'made-up', UNSET: undefined, ANTHROPIC_API_KEY: 'made-up', CLAUDE_TOKEN: 'made-up' };
    const [tool] = await list(fixture({ tools: ['variableNames'] }).source({ env }));
    const [{ text }] = await tool.body.run({}, {});
    const basic = /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF_.*)$/;
    expect(text.split(' ').filter((name) => !basic.test(name))).toEqual(['TOKEN']);
  });
});

describe('without the MCP SDK', () => {
  test('the package loads, and a server says what to install', () => {
    const folder = newFolder();
    cpSync(join(root, 'dist'), join(folder, 'dist'), { recursive: true });
    mkdirSync(join(folder, 'node_modules'));
    for (const name of readdirSync(join(root, 'node_modules')).filter((each) => each !== '@modelcontextprotocol')) {
      symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
    }
    const code = `require('./dist/agent').mcpServer({ name: 's', command: 'node' }).list().catch((e) => console.log(e.message))`;
    const output = execFileSync(process.execPath, ['-e', code], { cwd: folder, env: {}, encoding: 'utf8' });
    expect(output).toContain('"s" cannot be used: the MCP SDK is missing. Run "npm install @modelcontextprotocol/sdk"');
  });

  test('no declaration needs its types', () => {
    const folder = join(root, 'dist/agent');
    const declarations = readdirSync(folder, { recursive: true }).filter((file: any) => file.endsWith('.d.ts'));
    expect(declarations).toContain(join('mcp', 'session.d.ts'));
    const needy = declarations.filter((file: any) =>
      readFileSync(join(folder, file)).includes('@modelcontextprotocol'),
    );
    expect(needy).toEqual([]);
  });
});
