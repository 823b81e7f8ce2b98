import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { eventually, newId, resultsIn, untilStatus } from '../support';
import { cliFolder, NO_KEY, oneLineError, ROOT, SHOP } from '../support/cli';

const SEALED = join(ROOT, 'test/fixtures/cli/sealed.ts');
const REFUSED = oneLineError(1, /in the clear\. Pass --agents with the file that exports the dataConverter/);

describe('a command with no codec', () => {
  test('starts nothing beside a worker that has one', async () => {
    const { cli, client, taskQueue, startWorker } = await cliFolder();
    const asItIs = async (payloads) => payloads;
    await startWorker(defineAgent({ name: 'shop' }), {
      dataConverter: { payloadCodecs: [{ encode: asItIs, decode: asItIs }] },
    });
    const activityQueue = { namespace: 'default', taskQueue: { name: taskQueue }, taskQueueType: 2 };
    await eventually(async () => (await client.workflowService.describeTaskQueue(activityQueue)).pollers.length > 0);
    const id = newId();
    const commands = [
      ['send', id, 'Hi', '--agent', 'shop'],
      ['run', 'Hi', '--id', id],
      ['chat', '--id', id, '--agents', SHOP],
      ['worker', '--agents', SHOP],
      ['console'],
    ];

    const results = await Promise.all(commands.map((args) => cli([...args, '--task-queue', taskQueue])));
    expect(results).toEqual(commands.map(() => REFUSED));
    await expect(client.workflow.getHandle(id).describe()).rejects.toThrow('not found');
  });

  test('starts nothing on a queue whose conversations are encrypted, unless its file says that it has none', async () => {
    const plain = `module.exports = { shop: require(${JSON.stringify(SHOP)}).shop, dataConverter: {} };`;
    const { cli, client, claude, taskQueue } = await cliFolder({ files: { 'plain.ts': plain } });
    const env = { GATEWAY_URL: claude.url, GATEWAY_KEY: claude.apiKey };
    const send = (...flags) => cli(['send', newId(), 'Hi', '--task-queue', taskQueue, ...flags], { env });
    expect(await send('--agents', SEALED)).toMatchObject({ code: 0 });
    await eventually(async () => (await client.workflow.count(`TaskQueue = '${taskQueue}'`)).count === 1);

    expect(await send('--agent', 'shop')).toEqual(REFUSED);
    expect(await send('--agents', 'plain.ts')).toMatchObject({ code: 0 });
  });
});

describe('the assistant', () => {
  const PEM = `-----BEGIN OPENSSH ${'PRIVATE'} KEY-----`;
  const secrets = {
    id_rsa: 'hush-1',
    '.npmrc': 'hush-2',
    'app/.aws/config': 'hush-3',
    'certs/Server.KEY': 'hush-4',
    'deploy-key': `${PEM}\nhush-5`,
    'account.json': `{"private_key": "${PEM}\\nhush-6"}`,
  };

  test('reads a hidden file or a key only once that is approved, and searches none unasked', async () => {
    const gated = [
      ...[...Object.keys(secrets), 'alias', 'certs/../.npmrc'].map((file_path) => ({
        name: 'read',
        input: { file_path },
      })),
      { name: 'grep', input: { pattern: 'hush', path: 'id_rsa' } },
      { name: 'grep', input: { pattern: 'hush', path: 'app/.aws' } },
    ];
    const free = [
      { name: 'grep', input: { pattern: 'hush' } },
      { name: 'read', input: { file_path: './id_rsa.pub' } },
    ];
    const { start, dir, claude, agents, taskQueue } = await cliFolder({
      script: [reply.calls(free), reply.calls(gated), 'Done'],
      files: { ...secrets, 'notes.txt': 'hush now', 'id_rsa.pub': 'public' },
    });
    symlinkSync('id_rsa', join(dir, 'alias'));
    const id = newId();
    const run = start(['run', 'Look', '--id', id, '--task-queue', taskQueue]);
    await run.until('step 2');
    await eventually(() => claude.requests.length > 1);
    expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual(['notes.txt:1:hush now', 'public']);

    const chat = agents.get(id);
    await untilStatus(chat, 'needs_approval');
    await eventually(async () => (await chat.state()).approvals.length === gated.length);
    for (const { id, input } of (await chat.state()).approvals as any[])
      await chat[input.file_path === '.npmrc' || input.path === 'app/.aws' ? 'approve' : 'deny'](id);
    expect(await run.exited).toMatchObject({ code: 0 });
    expect(JSON.stringify(claude.requests[2].body).match(/hush-\d/g)).toEqual(['hush-2', 'hush-3']);
  });

  test('plays its sample with no need of approval', async () => {
    const { cli } = await cliFolder({ files: { '.github/plan.md': 'hush', '.notes.md': 'hush' } });
    const { code, stdout } = await cli(['run'], { env: NO_KEY });
    expect(code).toBe(0);
    expect(stdout).not.toContain('hush');
  });
});
