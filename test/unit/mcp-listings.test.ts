import { fixture, list } from '../fixtures/mcp/fixture';
import { handWritten, respond } from '../fixtures/mcp/http';
import { afterTest } from '../support/basics';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const toolWith = async (inputSchema) => (await list(fixture({ tools: [{ name: 't', inputSchema }] }).source()))[0];

let warn;
beforeEach(() => (warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => undefined)));
afterEach(() => warn.mockRestore());

test('a tool that Claude cannot be given is left out with a warning, and the rest work', async () => {
  const tools = [
    'fine',
    { name: 'list', inputSchema: { type: 'array' } },
    { name: 'typo', inputSchema: object({ a: { type: 'text' } }) },
    { name: 'lost', inputSchema: object({ a: { $ref: '#/$defs/absent' } }) },
    'twin',
    { name: 'twin', inputSchema: object({ a: { type: 'string' } }) },
    { description: 'It has no name.' },
    null,
  ];
  expect(await list(fixture({ tools }).source())).toMatchObject([{ name: 'fix__fine' }]);
  expect(warn.mock.calls.map(([text]) => /^The MCP server "fix": its tool "(\w+)"/.exec(text)[1])).toEqual([
    'list',
    'lost',
    'twin',
    'typo',
  ]);
  expect(warn.mock.calls[0][0]).toContain('perTool: { "list": false }');
});

test('such a tool is an error if the agent asks for it, and silent if it is hidden', async () => {
  const server = fixture({ tools: ['fine', { name: 'odd', inputSchema: { type: 'array' } }] });
  await expect(list(server.source({ tools: ['fine', 'odd'] }))).rejects.toThrow('its tool "odd" cannot be given');
  expect(await list(server.source({ perTool: { odd: false } }))).toMatchObject([{ name: 'fix__fine' }]);
  expect(warn).not.toHaveBeenCalled();
});

test('nulls, a repeated entry and a description that is not text do no harm', async () => {
  const inputSchema = { type: ['object', 'null'], properties: null, required: null };
  const tools = ['a', 'a', { name: 'b', title: 'B', description: { en: 'B' }, inputSchema, execution: null }];
  const listed = await list(fixture({ tools, lastCursor: null }).source());
  expect(listed.map(({ definition }) => definition)).toEqual([
    { name: 'fix__a', input_schema: { type: 'object' } },
    { name: 'fix__b', description: 'B', input_schema: { type: 'object' } },
  ]);
});

test('a pattern that JavaScript cannot read is left for the server to enforce', async () => {
  const tool = await toolWith(object({ id: { type: 'string', pattern: '(?P<n>a)' } }));
  expect(tool.definition.input_schema.properties.id.pattern).toBe('(?P<n>a)');
  expect([tool.parse({ id: 'a' }), tool.parse({ id: 1 })]).toEqual([
    { value: { id: 'a' } },
    { error: expect.stringContaining('must be string') },
  ]);
});

test('a bound beyond the safe integers is still a bound', async () => {
  const tool = await toolWith(object({ n: { type: 'integer', minimum: 0, maximum: 2 ** 63 } }));
  expect(tool.definition.input_schema.properties.n.maximum).toBe(2 ** 63);
});

describe('property names that the API refuses', () => {
  test("get legal, distinct stand-ins, and the input comes back under the server's names", async () => {
    const names = ['page[size]', 'page(size)', 'page_size_', '$filter', '名前', 'x'.repeat(70)];
    const schema = object(Object.fromEntries(names.map((name) => [name, { type: 'integer' }])), { required: names });
    const tool = await toolWith(schema);
    const { properties, required } = tool.definition.input_schema;
    const keys = Object.keys(properties);
    expect(keys.filter((key) => /^[\w.-]{1,64}$/.test(key))).toEqual(required);
    expect(keys[2]).toBe('page_size_');
    expect(properties[keys[0]].description).toContain('page[size]');
    expect(tool.parse(Object.fromEntries(keys.map((key, index) => [key, index])))).toEqual({
      value: Object.fromEntries(names.map((name, index) => [name, index])),
    });
  });

  test('a value given under both names is refused', async () => {
    const tool = await toolWith(object({ 'a[]': { type: 'integer' } }));
    const [key] = Object.keys(tool.definition.input_schema.properties);
    expect(tool.parse({ [key]: 1, 'a[]': 2 })).toEqual({ error: expect.stringContaining('give only one') });
  });

  test('a reference to one still leads to it', async () => {
    const tool = await toolWith(object({ $from: { type: 'integer' }, to: { $ref: '#/properties/$from' } }));
    const schema = tool.definition.input_schema;
    expect(schema.properties).not.toHaveProperty('$from');
    const path = schema.properties.to.$ref.split('/').slice(1);
    expect(path.reduce((inner, key) => inner?.[key], schema)).toEqual({ type: 'integer' });
  });
});

test("defer_loading is set for a whole server, and a tool's own setting overrides it", async () => {
  const server = fixture({ tools: ['a', 'b', 'c'] });
  const deferredBy = async (options) =>
    (await list(server.source(options))).map(({ definition }) => definition.defer_loading);
  const perTool = { b: { defer_loading: false }, c: { approval: true } };
  expect(await deferredBy({ defer_loading: true, perTool })).toEqual([true, undefined, true]);
  expect(await deferredBy({ perTool: { b: { defer_loading: true } } })).toEqual([undefined, true, undefined]);
});

const namesIn = async (source) => (await list(await source)).map(({ name }) => name.split('__')[1]).join('');

test.each<[string, (cursor, request) => any]>([
  ['is the empty string', (cursor) => (cursor === undefined ? ['ab', ''] : ['c'])],
  ['is the empty string, and leads to the start', () => ['abc', '']],
  ['is the empty string, and is then refused', (cursor) => cursor === undefined && ['abc', '']],
  ['never advances', (cursor) => (cursor ? ['c', 'next'] : ['ab', 'next'])],
  ['stays the same while the pages advance', (_, request) => ['abc'[request], request < 2 ? 'next' : undefined]],
  ['advances while the page stays the same', (_, request) => ['abc', String(request)]],
  ['goes round in a circle', (cursor) => (cursor === '1' ? ['c', '0'] : ['ab', '1'])],
  ['passes empty pages', (_, request) => [['a', '', '', 'bc'][request], request < 3 ? String(request) : null]],
])('each tool is listed once when the cursor %s', async (_, pageAt) => {
  let requests = 0;
  const onList = (response, id, __, { cursor }) => {
    const page = pageAt(cursor, requests++);
    if (!page) return respond(response, { id, error: { code: -32602, message: 'Bad cursor' } });
    return respond(response, { id, result: { tools: Array.from(page[0], (name) => ({ name })), nextCursor: page[1] } });
  };
  expect(await namesIn(handWritten({ onList }, { listTimeout: '10s' }))).toBe('abc');
});

test.each([
  [20_000, 20_000],
  [undefined, 30_000],
  ['soon', 30_000],
  [86_400_000, 30_000],
])('a list whose ttlMs is %p expires after %i ms', async (ttlMs, lifetime) => {
  let name = 'a';
  const onList = (response, id) => respond(response, { id, result: { tools: [{ name }], ttlMs } });
  const source = await handWritten({ onList });
  const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
  afterTest(() => clock.mockRestore());
  expect(await namesIn(source)).toBe('a');
  name = 'b';
  clock.mockReturnValue(lifetime - 1);
  expect(await namesIn(source)).toBe('a');
  clock.mockReturnValue(lifetime);
  expect(await namesIn(source)).toBe('b');
});

test('a list that has expired and not changed is not warned of again', async () => {
  const server = fixture({ tools: ['a', { name: 'odd', inputSchema: { type: 'array' } }], ttlMs: 0 });
  const source = server.source();
  expect([await namesIn(source), await namesIn(source)]).toEqual(['a', 'a']);
  expect([server.received('tools/list').length, warn.mock.calls.length]).toEqual([2, 1]);
});
