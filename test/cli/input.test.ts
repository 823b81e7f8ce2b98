import { freePort } from '../../dist/dev-server/ports';
import { version } from '../../package.json';
import { newId } from '../support';
import { cliFolder, oneLineError, SHOP } from '../support/cli';

test('--help names every command, and loads neither Temporal, the Anthropic SDK nor zod', async () => {
  const spy = "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));";
  const { cli } = await cliFolder({ files: { 'spy.cjs': spy } });
  const { code, stdout, stderr } = await cli(['--help'], { env: { NODE_OPTIONS: '--require ./spy.cjs' } });

  expect(code).toBe(0);
  const commands =
    'run chat dev worker send watch list show approve deny stop resume upgrade rewind close delete export';
  for (const command of commands.split(' ')) expect(stdout).toContain(`\n  ${command} `);
  expect(stderr).toContain('commander');
  expect(stderr).not.toMatch(/@temporalio|@anthropic-ai|node_modules.zod/);
  expect(await cli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test('a Temporal settings file that cannot be read is named', async () => {
  const { cli } = await cliFolder({ files: { 'broken.toml': '[profile' } });
  const { code, stderr } = await cli(['list'], { env: { TEMPORAL_CONFIG_FILE: 'broken.toml' } });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Cannot read Temporal's settings.*broken\.toml/s)]);
});

test('a wrong command line exits with 2 and one line', async () => {
  const { cli } = await cliFolder();
  const cases: [string[], RegExp][] = [
    [['lisst'], /unknown command 'lisst' \(Did you mean list\?\)/],
    [['show'], /missing required argument 'id'/],
    [['list', '--status', 'asleep'], /Allowed choices are idle, running/],
    [['run', 'Hi', '--context', '{a}'], /It is not JSON/],
    [['run', 'Hi', '--context', '{"id":1180591620717411303}'], /would be rounded\. Put it in quotes/],
    [['approve', 'a', '--input', '{"cents":1,"cents":900}'], /"cents" is given twice/],
    [['resolve', 'a', '--value', '[{"a":1,"a":2}]'], /"a" is given twice/],
    [['dev', '--port', '70000'], /Give a port from 1 to 65535/],
    [['list', '--status', 'idle', '--status', 'blocked'], /--status was given twice/],
    [['list', '--agent', ''], /It cannot be empty/],
    [['list', '--limit', '9'.repeat(20)], /Give a whole number/],
    [['approve', 'a', ''], /It cannot be empty/],
    [['approve', 'a', '--by', ' '], /It cannot be empty/],
    [['worker', '--heartbeat-interval', '2', '--agents', 'absent.ts'], /Give a duration with its unit/],
    [['console', '--read-only', '--by', 'ann', '--agents', 'absent.ts'], /cannot be used with/],
    [['run'], /Give a prompt/],
    [['run', 'Hi', '--agents', SHOP, '--agent', 'shp'], /Choose from: shop/],
  ];
  const results = await Promise.all(cases.map(([args]) => cli(args)));
  expect(results).toEqual(cases.map(([, pattern]) => oneLineError(2, pattern)));
});

test('a busy port, an unreachable server and an unusable file each get one line that names the cause', async () => {
  const orphan = [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: 'x' }] }];
  const files = { 'orphan.json': JSON.stringify(orphan), 'cut.json': '{"messages": [' };
  const { cli, claude, taskQueue } = await cliFolder({ files });
  const withHistory = (file) => ['send', newId(), 'Hi', '--agent', 'a', '--task-queue', taskQueue, '--history', file];
  const busy = new URL(claude.url).port;
  const cases: [string[], RegExp, object?][] = [
    [['list'], /Cannot use Temporal at .* TEMPORAL_ADDRESS/, { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` }],
    [['list'], /Namespace nowhere is not found/, { TEMPORAL_NAMESPACE: 'nowhere' }],
    [['dev', '--port', busy], /Port \d+ is in use.* choose another port/, { TEMPORAL_ADDRESS: undefined }],
    [['show', 'nobody'], /There is no conversation "nobody"/],
    [withHistory('orphan.json'), /messages\[0\].*toolu_1/],
    [withHistory('cut.json'), /cut\.json\. It is not JSON/],
  ];
  const results = await Promise.all(cases.map(([args, , env]) => cli(args, { env })));
  expect(results).toEqual(cases.map(([, pattern]) => oneLineError(1, pattern)));
});

test('a flag that does not fit an existing conversation is refused, and nothing is sent', async () => {
  const { cli, client, taskQueue } = await cliFolder();
  const id = newId();
  const send = (...flags) => cli(['send', id, 'Hi', '--agents', SHOP, ...flags]);
  const first = ['--task-queue', taskQueue, '--title', 'Tea', '--context', '{"customer":"ann"}'];
  expect(await send(...first)).toMatchObject({ code: 0 });

  expect(
    await Promise.all([
      send('--task-queue', 'another'),
      cli(['delete', id, '--yes', '--task-queue', 'another']),
      send('--title', 'Coffee'),
      cli(['run', 'Hi', '--id', id, '--agents', SHOP, '--title', 'Coffee']),
    ]),
  ).toEqual([
    oneLineError(2, /is on the task queue test-.*, not another/),
    oneLineError(2, /is on the task queue test-.*, not another/),
    oneLineError(2, /began with another title/),
    oneLineError(2, /began with another title/),
  ]);
  expect(await send('--context', '{"customer":"bob"}')).toEqual(oneLineError(1, /context/));
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  expect(events.filter((event) => event.workflowExecutionSignaledEventAttributes)).toHaveLength(1);
});
