import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { mcpServer } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { createBanker } from '../../examples/existing-tools/agents';
import { newFolder, resultsOf, textOf, toolNamesIn } from '../fixtures/mcp';
import { afterTest, eventually, resultsIn, setUp, untilStatus } from '../support';
import { keepInheritedStderr } from '../support/logs';

const FILESYSTEM = require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js');
const EVERYTHING = require.resolve('@modelcontextprotocol/server-everything/dist/index.js');
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

beforeEach(keepInheritedStderr);

async function everythingOverHttp(port = 0) {
  const child = fork(EVERYTHING, ['streamableHttp'], {
    execArgv: ['--require', join(__dirname, '../fixtures/mcp/loopback-only.js')],
    env: { PORT: String(port) },
    stdio: ['ignore', 'pipe', 'ignore', 'ipc'],
  });
  let log = '';
  child.stdout.on('data', (data) => (log += data));
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  afterTest(kill);
  const [address] = await once(child, 'message');
  expect(address.address).toBe('127.0.0.1');
  const count = (text) => log.split(text).length - 1;
  return { port: address.port, url: `http://127.0.0.1:${address.port}/mcp`, kill, count };
}

test('the filesystem server reads, refuses, and writes only once approved', async () => {
  const folder = newFolder();
  writeFileSync(join(folder, 'note.txt'), 'héllo');
  writeFileSync(join(folder, 'pixel.png'), Buffer.from(PIXEL, 'base64'));
  writeFileSync(join(folder, 'beep.wav'), 'RIFF');
  const files = mcpServer({
    name: 'files',
    command: process.execPath,
    args: [FILESYSTEM, '.'],
    cwd: folder,
    perTool: { write_file: { approval: true }, move_file: false },
  });
  const world = await setUp({ tools: [files] });

  const [note, pixel, beep, absent, invalid] = await resultsOf(
    world,
    ['files__read_text_file', { path: 'note.txt' }],
    ['files__read_media_file', { path: 'pixel.png' }],
    ['files__read_media_file', { path: 'beep.wav' }],
    ['files__read_text_file', { path: 'absent.txt' }],
    ['files__read_text_file', { path: 7 }],
  );
  expect(note.content).toEqual([{ type: 'text', text: 'héllo' }]);
  expect(pixel.content).toEqual([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } }]);
  expect(textOf(beep)).toBe('[4 bytes of audio/wav, which cannot be shown]');
  expect([absent.is_error, textOf(absent)]).toEqual([true, expect.stringContaining('ENOENT')]);
  expect(textOf(invalid)).toContain('Invalid input for files__read_text_file: input/path must be string');
  expect(toolNamesIn(world.claude.requests[0])).toContain('files__edit_file');
  expect(toolNamesIn(world.claude.requests[0])).not.toContain('files__move_file');

  const input = { path: 'new.txt', content: 'written' };
  world.claude.play([reply.call('files__write_file', input), 'Done']);
  const turn = await world.chat.send('Write');
  const { approvals } = await untilStatus(world.chat, 'needs_approval');
  expect(approvals).toMatchObject([{ tool: 'files__write_file', input }]);
  expect(existsSync(join(folder, 'new.txt'))).toBe(false);
  await world.chat.approve(approvals[0].id);
  await turn.result();
  expect(readFileSync(join(folder, 'new.txt'), 'utf8')).toBe('written');
  expect(world.claude.rejections).toEqual([]);
});

test.each([
  ['stdio', async () => ({ command: process.execPath, args: [EVERYTHING, 'stdio'] })],
  ['Streamable HTTP', async () => ({ url: (await everythingOverHttp()).url })],
])('every kind of content reaches Claude over %s', async (_, address) => {
  const world = await setUp({ tools: [mcpServer({ name: 'all', ...(await address()) })] });
  const results = await resultsOf(
    world,
    ['all__get-sum', { a: 2, b: 3 }],
    ['all__get-tiny-image'],
    ['all__get-resource-reference', { resourceType: 'Text', resourceId: 1 }],
    ['all__get-resource-reference', { resourceType: 'Blob', resourceId: 2 }],
    ['all__get-resource-links', { count: 1 }],
    ['all__get-structured-content', { location: 'Chicago' }],
  );
  const [sum, image, text, blob, links, structured] = results.map(textOf);
  expect(results.filter((result) => result.is_error)).toEqual([]);
  expect(sum).toBe('The sum of 2 and 3 is 5.');
  expect(image).toContain('<image>');
  expect(text).toMatch(/\[Resource demo:\S+\]\nResource 1: /);
  expect(blob).toMatch(/\[Resource demo:\S+\]\nResource 2: /);
  expect(links).toMatch(/\[Link to .+: demo:\S+\]/);
  expect(JSON.parse(structured)).toHaveProperty('temperature');
  expect(toolNamesIn(world.claude.requests[0])).not.toContain('all__simulate-research-query');
  expect(world.claude.rejections).toEqual([]);
});

test('an HTTP server that restarts, or dies during a call, is reconnected or named', async () => {
  const first = await everythingOverHttp();
  const tools = ['echo', 'trigger-long-running-operation'];
  const world = await setUp({
    tools: [mcpServer({ name: 'all', url: first.url, tools, atMostOnce: true, shared: true })],
  });
  const echo = async () => textOf((await resultsOf(world, ['all__echo', { message: 'hi' }]))[0]);
  expect([await echo(), await echo()]).toEqual(['Echo: hi', 'Echo: hi']);
  expect(toolNamesIn(world.claude.requests[0])).toEqual(tools.map((name) => `all__${name}`));
  expect(first.count('Session initialized')).toBe(1);

  await first.kill();
  const second = await everythingOverHttp(first.port);
  expect(await echo()).toBe('Echo: hi');

  const posts = second.count('POST request');
  const long = resultsOf(world, ['all__trigger-long-running-operation', { duration: 600, steps: 1 }]);
  await eventually(() => second.count('POST request') > posts);
  await second.kill();
  expect(textOf((await long)[0])).toContain('The MCP server "all" failed during a call, whose outcome is unknown');
});

/** Answers in plain JSON and offers no event stream, so only a request can reveal that its session is gone. */
async function quietHttpServer() {
  const state = { session: 1, calls: 0, ended: 0 };
  async function serve(request, response) {
    const { authorization, 'mcp-session-id': session } = request.headers;
    if (authorization !== 'Bearer made-up') return void response.writeHead(401).end(`Bad token: ${authorization}`);
    if (request.method === 'DELETE') state.ended++;
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    if (session && session !== String(state.session)) return void response.writeHead(404).end();
    if (id === undefined) return void response.writeHead(202).end();
    const result = {
      initialize: () => ({ ...params, capabilities: { tools: {} }, serverInfo: { name: 'quiet', version: '1' } }),
      ping: () => ({}),
      'tools/list': () => ({ tools: [{ name: 'pay', inputSchema: { type: 'object' } }] }),
      'tools/call': () => ({ content: [{ type: 'text', text: `call ${++state.calls} in session ${session}` }] }),
    }[method]();
    response.writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': state.session });
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => (server.close(), server.closeAllConnections()));
  return { state, url: `http://127.0.0.1:${(server.address() as any).port}` };
}

test('an approved call that meets an expired session runs once in a new one, which ends with the worker', async () => {
  const { state, url } = await quietHttpServer();
  const world = await setUp({ tools: createBanker(url, 'made-up\n').sources });
  const pay = async () => {
    world.claude.play([reply.call('bank__pay', {}), 'Done']);
    const turn = await world.chat.send('Pay');
    const { approvals } = await untilStatus(world.chat, 'needs_approval');
    state.session++;
    await world.chat.approve(approvals[0].id);
    await turn.result();
    return textOf(resultsIn(world.claude.requests.at(-1))[0]);
  };
  expect([await pay(), await pay()]).toEqual([
    'call 1 in session 2',
    expect.stringMatching(/^\[.* in a new session.*\]\ncall 2 in session 3$/),
  ]);
  await world.worker.stop();
  expect(state.ended).toBe(1);
});

test('a refused token is reported by status, and not quoted', async () => {
  const { url } = await quietHttpServer();
  const source = mcpServer({ name: 'bank', url, headers: { authorization: 'Bearer wrong' } });
  await expect(source.list({})).rejects.toThrow(/^The MCP server "bank" cannot be used: HTTP 401$/);
});
