import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { mcpServer } from 'durable-claude';
import * as version2 from '../../dist/agent/mcp/client-v2';
import { fixture, list } from '../fixtures/mcp/fixture';
import { handWritten, serving } from '../fixtures/mcp/http';
import { createServer } from '../fixtures/mcp/modern-server';
import { afterTest, eventually, newFolder } from '../support/basics';

const root = join(__dirname, '..', '..');
const MODERN_SERVER = join(__dirname, '../fixtures/mcp/modern-server.js');
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const SSE = { 'content-type': 'text/event-stream' };
const text = (value) => ({ type: 'text', text: value });
const message = (id, json) => `{"jsonrpc":"2.0","id":${id},${json}}`;
const PAID = '"result":{"content":[{"type":"text","text":"paid"}]}';

/** The signal only ends a call that hangs, with an error that no test expects. */
async function call(source, input = {}) {
  const [tool] = await list(await source);
  return tool.body.run(input, { signal: AbortSignal.timeout(8000) });
}

const answering = {
  stdio: (json) => call(fixture({ tools: ['verbatim'] }).source(), { json }),
  JSON: (json) =>
    call(
      handWritten({
        onCall: (response, id) =>
          response.writeHead(200, { 'content-type': 'application/json' }).end(message(id, json)),
      }),
    ),
  'an event stream': (json) =>
    call(handWritten({ onCall: (response, id) => response.writeHead(200, SSE).end(`data: ${message(id, json)}\n\n`) })),
};

test('whatever is usable in a result reaches Claude', async () => {
  const source = fixture({ tools: ['answer'] }).source();
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } };
  const cases = [
    [{ content: [{ ...text('7 rows'), annotations: null }] }, [text('7 rows')]],
    [{ content: [text('7 rows')], structuredContent: null, isError: null }, [text('7 rows')]],
    [{ content: null, structuredContent: [1, 2] }, [text('[1,2]')]],
    [{ content: '7 rows' }, [text('7 rows')]],
    [{ content: text('7 rows') }, [text('7 rows')]],
    [{ content: [null, 'a', { type: 'text', text: { rows: 7 } }] }, [text('a'), text('{"rows":7}')]],
    [{ content: [{ type: 'smell', of: 'rain' }, text('a')] }, [text('{"type":"smell","of":"rain"}'), text('a')]],
    [{ content: [{ type: 'image', data: PIXEL, mimeType: 'image/jpg' }] }, [image]],
    [{ content: [{ type: 'image', data: `data:image/png;base64,${PIXEL}` }] }, [image]],
    [{ content: [{ type: 'resource', resource: { text: null, blob: PIXEL } }] }, [image]],
    [
      { content: [{ type: 'image', data: btoa('oops'), mimeType: 'image/png' }] },
      [text('[4 bytes of image/png, which cannot be shown]')],
    ],
    [{ content: [{ type: 'resource_link', uri: 'a:b', description: null }] }, [text('[Link to a:b]')]],
    [{ toolResult: { rows: 7 } }, [text('{"toolResult":{"rows":7}}')]],
  ];
  const results = await Promise.all(cases.map(([result]) => call(source, { result }).catch(({ content }) => content)));
  expect(results).toEqual(cases.map(([, content]) => content));
});

describe.each([1, 2])('with version %i of the MCP SDK', (version) => {
  beforeEach(() => {
    if (version === 2) return;
    const missing = jest.spyOn(version2, 'loadVersion2').mockResolvedValue(undefined);
    afterTest(() => missing.mockRestore());
  });

  describe.each(Object.entries(answering))('over %s', (_, resultOf) => {
    test('a number in a result keeps every digit', async () => {
      const data = '{"id":1180591620717411303,"price":0.1234567890123456789,"n":1.50,"note":"\\":1180591620717411303"}';
      expect(await resultOf(`"result":{"content":[],"structuredContent":${data}}`)).toEqual([
        text('{"id":"1180591620717411303","price":"0.1234567890123456789","n":1.5,"note":"\\":1180591620717411303"}'),
      ]);
    });

    test('nulls in the envelope do not lose the answer', async () => {
      const json = '"error":null,"took":3,"result":{"_meta":null,"content":[{"type":"text","text":"paid"}]}';
      expect(await resultOf(json)).toEqual([text('paid')]);
    });

    test.each(['"No such row"', '{"code":"ROW","message":"No such row"}', '{"code":7,"detail":"No such row"}'])(
      'the error %s fails the call at once',
      async (error) => {
        await expect(resultOf(`"error":${error}`)).rejects.toThrow('No such row');
      },
    );

    test('a rejected call is an error result', async () => {
      await expect(resultOf('"error":{"code":-32602,"message":"Bad row"}')).rejects.toMatchObject({
        content: [text('MCP error -32602: Bad row')],
      });
    });
  });

  test.each([
    ['is cut', (response) => response.writeHead(200, SSE).write('data: {"json', () => response.destroy())],
    ['ends with no answer', (response) => response.writeHead(200, SSE).end(': bye\n\n')],
    ['cannot be resumed', (response) => response.writeHead(200, SSE).end('id: 1\nretry: 1\ndata: \n\n')],
  ])('a call whose stream %s fails at once, and the next call works', async (_, breakOff) => {
    let calls = 0;
    const source = handWritten({
      onCall: (response, id) =>
        calls++ === 0 ? breakOff(response) : response.writeHead(200, SSE).end(`data: ${message(id, PAID)}\n\n`),
    });
    await expect(call(source)).rejects.toThrow(/whose outcome is unknown: .*ended before the answer/);
    expect(calls).toBe(1);
    expect(await call(source)).toEqual([text('paid')]);
  });

  test('a stream that the server can resume is resumed', async () => {
    const ids = [];
    const source = handWritten({
      onCall: (response, id) => ids.push(id) && response.writeHead(200, SSE).end('id: 1\nretry: 1\ndata: \n\n'),
      onResume: (response) => response.writeHead(200, SSE).end(`id: 2\ndata: ${message(ids[0], PAID)}\n\n`),
    });
    expect(await call(source)).toEqual([text('paid')]);
    expect(ids).toHaveLength(1);
  });

  test('a line that never ends is given up, with the reason', async () => {
    const args = ['-e', 'process.stdout.write("x".repeat(30 * 2 ** 20)); process.stdin.resume()'];
    await expect(list(fixture({}).source({ args }))).rejects.toThrow('it sent a message of over');
  });
});

test('headers may be given as a Headers object', async () => {
  const onCall = (response, id, { headers }) =>
    response.writeHead(200, SSE).end(`data: ${message(id, PAID.replace('paid', headers.authorization))}\n\n`);
  expect(await call(handWritten({ onCall }, { headers: new Headers({ authorization: 'made-up' }) }))).toEqual([
    text('made-up'),
  ]);
});

test.each([
  '"result":{"isError":true,"content":[{"type":"text","text":"Bad made-up-key"}]}',
  '"error":{"code":-32000,"message":"Bad made-up-key"}',
])('a fixed header is redacted from %s', async (json) => {
  const onCall = (response, id) => response.writeHead(200, SSE).end(`data: ${message(id, json)}\n\n`);
  const error = await call(handWritten({ onCall }, { headers: { authorization: 'Bearer made-up-key' } })).catch(
    (thrown) => thrown,
  );
  expect(inspect(error, { depth: 9 })).toContain('Bad [redacted]');
  expect(inspect(error, { depth: 9 })).not.toContain('made-up-key');
});

describe('a server that speaks only protocol 2026-07-28', () => {
  test('works over HTTP, and its changes of list are heard', async () => {
    const handler = createMcpHandler(createServer, { legacy: 'reject' });
    afterTest(() => handler.close());
    const source = await serving(handler);
    expect(await call(source, { region: 'eu' })).toEqual([text('in eu')]);
    const before = await list(source);
    expect(await list(source)).toBe(before);
    handler.notify.toolsChanged();
    await eventually(async () => (await list(source)) !== before, 5000);
  });

  test('works over stdio', async () => {
    const source = mcpServer({ name: 'new', command: process.execPath, args: [MODERN_SERVER] });
    afterTest(() => source.close());
    expect(await call(source, { region: 'eu' })).toEqual([text('in eu')]);
  });
});

describe('an install', () => {
  /** Lists the tools of an older server and of a newer one, in a project that has only this MCP package. */
  function listWithOnly(mcpPackage) {
    const folder = newFolder();
    cpSync(join(root, 'dist'), join(folder, 'dist'), { recursive: true });
    mkdirSync(join(folder, 'node_modules/@modelcontextprotocol'), { recursive: true });
    const installed = readdirSync(join(root, 'node_modules')).filter((name) => name !== '@modelcontextprotocol');
    for (const name of [...installed, mcpPackage]) {
      symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
    }
    const code = `(async () => {
      for (const file of process.argv.slice(1)) {
        const source = require('./dist/agent').mcpServer({ name: 's', command: process.execPath, args: [file] });
        console.log(await source.list().then(([tool]) => tool.name, (error) => error.message));
        await source.close();
      }
    })()`;
    const servers = [join(__dirname, '../fixtures/mcp/tuple-server.js'), MODERN_SERVER];
    return execFileSync(process.execPath, ['-e', code, ...servers], { cwd: folder, env: {}, encoding: 'utf8' });
  }

  test('with only the old SDK works, and says what to install for a newer server', () => {
    expect(listWithOnly('@modelcontextprotocol/sdk')).toMatch(/^s__show\n.*npm install @modelcontextprotocol\/client/);
  });

  test('with only the new client speaks both protocols', () => {
    expect(listWithOnly('@modelcontextprotocol/client')).toMatch(/^s__show\ns__\w+\n$/);
  });
});
