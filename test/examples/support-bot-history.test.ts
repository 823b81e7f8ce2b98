import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { s3Store } from 'durable-claude/stores';
import { fakeScript } from '../../examples/support-bot/fake-script';
import { startServer } from '../../examples/support-bot/server';
import { textsOf, userMessage } from '../http/support';
import { address, afterTest, collect, eventually, isSummary, latch, newId, stage } from '../support';
import { keepStderr } from '../support/logs';
import { canRunS3, startS3Server } from '../support/s3-server';

const questionOf = (number) => `Where is A-1002? This is question ${number}.`.padEnd(3000, '.');

(canRunS3 ? test : test.skip)(
  'the support bot keeps a chat whole across compactions, a killed worker and a restart of the store',
  async () => {
    const s3 = await startS3Server();
    afterTest(() => s3.close());
    const store = s3Store({ client: s3.client(), bucket: s3.bucket });
    let onRequest;
    const script = async (request) => (await onRequest?.(), isSummary(request) ? 'They asked.' : fakeScript(request));
    const { agents, claude, taskQueue } = await stage({ script, contextWindow: 4000, store });

    function spawnWorker() {
      const credentials = { accessKeyId: s3.env.AWS_ACCESS_KEY_ID, secretAccessKey: s3.env.AWS_SECRET_ACCESS_KEY };
      const bucket = {
        bucket: s3.bucket,
        s3: { endpoint: s3.endpoint, region: 'us-east-1', forcePathStyle: true, credentials },
      };
      const settings = JSON.stringify({ address, taskQueue, rollover: { bytes: 40_000 }, ...bucket });
      const child = fork(join(__dirname, '../fixtures/support-bot-worker.js'), [settings], {
        env: claude.env(),
        execArgv: [],
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      });
      keepStderr(child);
      const exited = once(child, 'exit');
      const kill = () => (child.kill('SIGKILL'), exited);
      afterTest(kill);
      return kill;
    }

    const server = await startServer(agents);
    afterTest(() => server.close());
    const [cookie] = (await fetch(server.links['customer-1'], { redirect: 'manual' })).headers
      .get('set-cookie')
      .split(';');
    const id = newId();
    const chat = agents.get(`customer-1.${id}`);
    const headers = { cookie, 'content-type': 'application/json' };
    const shown = async () =>
      textsOf(await (await fetch(`${server.origin}/api/chat/${id}/messages`, { headers })).json());
    const expected = [];
    async function ask() {
      const message = userMessage(newId(), questionOf(expected.length / 2));
      expected.push(questionOf(expected.length / 2), expect.stringContaining('Order A-1002'));
      await (
        await fetch(`${server.origin}/api/chat`, { method: 'POST', headers, body: JSON.stringify({ id, message }) })
      ).text();
      return chat.turn(message.id);
    }

    let kill = spawnWorker();
    for (let count = 0; count < 5; count++) await (await ask()).result();
    const asked = latch();
    onRequest = () => ((onRequest = undefined), kill().then(asked.open));
    const interrupted = ask();
    await asked.opened;
    kill = spawnWorker();
    await (await interrupted).result();

    await s3.stop();
    const delayed = await ask();
    await eventually(async () => (await chat.retrying()).some(({ reason }) => reason.includes('The store failed')));
    await s3.start();
    await delayed.result();
    for (let count = 0; count < 4; count++) await (await ask()).result();

    expect(claude.requests.filter(({ body }) => isSummary(body)).length).toBeGreaterThan(2);
    expect(JSON.stringify(await chat.transcript())).not.toContain('question 0.');
    expect(await shown()).toEqual(expected);
    await kill();
    expect(await shown()).toEqual(expected);
    await chat.delete();
    expect(await collect(store.list('default/'))).toEqual([]);
  },
  240_000,
);
