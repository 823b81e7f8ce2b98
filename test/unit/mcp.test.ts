import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { mcpServer } from 'durable-claude';
import fc from 'fast-check';
import { exposedName } from '../../dist/mcp/names';
import { fixture, list } from '../fixtures/mcp/fixture';
import { eventually, newFolder } from '../support/basics';

const root = join(__dirname, '..', '..');

describe('names', () => {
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
    [{ ...stdio, perTool: { pay: { aproval: true } } }, 'the option "perTool.pay.aproval" is unknown'],
    [{ ...stdio, perTool: { pay: true } }, 'such as { approval: true }'],
    [{ ...stdio, atMostOnce: true, perTool: { pay: { retry: {} } } }, 'in perTool "pay", retry cannot go'],
    [{ ...stdio, shared: 'false' }, 'shared must be true or false'],
    [{ ...stdio, maxSessions: 0 }, 'maxSessions must be a whole number above 0'],
    [{ ...stdio, listTimeout: '2h' }, 'listTimeout can be at most 1 hour'],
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

  test.each([
    [{}, 'plain,strange,writes'],
    [{ atMostOnce: true }, 'plain,reads,repeats,strange,writes'],
    [{ atMostOnce: false }, ''],
    [{ retry: {}, perTool: { reads: { atMostOnce: true } } }, 'reads'],
    [{ perTool: { plain: { retry: { maximumAttempts: 2 } } } }, 'strange,writes'],
  ])('with %j, the tools that run at most once are: %s', async (options, expected) => {
    const tools = [
      'plain',
      { name: 'reads', annotations: { readOnlyHint: true } },
      { name: 'repeats', annotations: { idempotentHint: true } },
      { name: 'strange', annotations: { readOnlyHint: 'false' } },
      { name: 'writes', annotations: { destructiveHint: false } },
    ];
    const once = (await list(fixture({ tools }).source(options))).filter(({ policy }) => policy.atMostOnce);
    expect(once.map(({ name }) => name.slice('fix__'.length)).join()).toBe(expected);
  });
});

describe('listing', () => {
  test.each([
    ['a misspelt choice', { tools: ['pay'] }, { tools: ['pya'] }, 'name the tool "pya"'],
    ['a missing program', {}, { command: join(__dirname, 'absent') }, 'ENOENT'],
    ['a program that exits', {}, { args: ['-e', ''] }, 'its process ended'],
    ['a program that never answers', {}, { args: ['-e', 'process.stdin.resume()'], listTimeout: 200 }, 'within 200 ms'],
  ])('%s gives an error that names the server', async (_, plan, options, message) => {
    const error = await list(fixture(plan).source(options)).catch((thrown) => thrown);
    expect(error.message).toContain('The MCP server "fix" cannot be used: ');
    expect(error.message).toContain(message);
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
});

describe('calls', () => {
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
    expect(() => mcpServer({ name: 's', command: 'node', env: process.env })).not.toThrow();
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
    const code = `require('./dist/agent').mcpServer({ name: 's', command: 'node' }).list({}).catch((e) => console.log(e.message))`;
    const output = execFileSync(process.execPath, ['-e', code], { cwd: folder, env: {}, encoding: 'utf8' });
    expect(output).toContain(
      '"s" cannot be used: the MCP SDK is missing. Run "npm install @modelcontextprotocol/client"',
    );
  });

  test('no declaration needs its types', () => {
    const folder = join(root, 'dist');
    const declarations = readdirSync(folder, { recursive: true }).filter((file: any) =>
      /^(agent|mcp)\/.*\.d\.ts$/.test(file),
    );
    expect(declarations).toContain(join('mcp', 'session.d.ts'));
    const needy = declarations.filter((file: any) =>
      readFileSync(join(folder, file)).includes('@modelcontextprotocol'),
    );
    expect(needy).toEqual([]);
  });
});
