import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { localChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import { chatHandler } from 'durable-claude/http';
import { childEnvironment } from '../../dev-server/child-environment';
import { afterTest, eventually, newId, setUp } from '../support';
import { installFromCondaForge, micromamba } from '../support/conda-forge';

const hasNode22 = Number.parseInt(process.versions.node) >= 22;

/** Serves a Node listener on loopback until the test ends, and returns its origin. */
export async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterTest(() => (server.closeAllConnections(), server.close()));
  return `http://127.0.0.1:${(server.address() as any).port}`;
}

/** An agent behind a handler that takes the browser's chat id, and the user from a header. */
export async function serveChat({ handler: options, ...agentOptions }: any = {}) {
  const channel = localChannel();
  const staged = await setUp({ ...agentOptions, worker: { channel } });
  const { id, client, taskQueue } = staged;
  const errors = [];
  const listening = new AgentClient({ client, taskQueue, channel });
  const handler = chatHandler({
    agents: listening,
    agent: 'test',
    authorize: ({ headers }, chatId) => headers.has('x-user') && { id: chatId, owner: headers.get('x-user') },
    onError: (error) => errors.push(error),
    timeout: '30s',
    ...options,
  });
  const request = (path, body?, user = 'ann') =>
    handler(
      new Request(`http://127.0.0.1/api/chat${path}`, {
        headers: { 'content-type': 'application/json', ...(user && { 'x-user': user }) },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      }),
    );
  const history = async (query = '') => ((await (await request(`/${id}/messages${query}`)).json()) as any).messages;
  const chat = staged.agents.conversation('test', { id, owner: 'ann' });
  const stop = (body = {}) => request(`/${id}/stop`, body);
  return { ...staged, chat, listening, handler, errors, request, history, stop };
}

/** Declares the same tests for each major version of `ai`. Its client runs in a process of its own, since 7 needs Node 22. */
export function describeEachClient(declare) {
  for (const version of [6, 7]) {
    const canRun = version === 6 || hasNode22 || micromamba;
    (canRun ? describe : describe.skip)(`ai ${version}`, () => {
      let child;
      let commands = 0;
      const waiting = new Map();

      beforeAll(async () => {
        const needsNode = version === 7 && !hasNode22;
        const execPath = needsNode ? join(await installFromCondaForge('node-22', 'nodejs=22'), 'node') : undefined;
        const script = join(__dirname, '../fixtures/http/pages.mjs');
        child = fork(script, [`ai-${version}`], { execPath, execArgv: [], env: childEnvironment() });
        child.on('message', (answer) => waiting.get(answer.number)?.(answer));
        await once(child, 'message');
      }, 300_000);
      afterAll(() => (child.kill(), once(child, 'exit')));

      async function command(page, method, argument?) {
        const number = ++commands;
        child.send({ number, page, method, argument });
        const { view, failure } = await new Promise<any>((resolve) => waiting.set(number, resolve));
        if (failure) throw new Error(failure);
        return view;
      }

      declare(async ({ toolOutputs, ...options }: any = {}) => {
        const served = await serveChat({ ...options, handler: { aiVersion: version, ...options.handler } });
        const api = `${await listen(getRequestListener(served.handler, { overrideGlobalObjects: false }))}/api/chat`;

        /** Opens a tab, with the history so far. Each of its methods gives what the page then has. */
        async function open(given = {}) {
          const name = newId();
          const call = (method, argument?) => command(name, method, argument);
          const messages = await served.history();
          await call('open', { api, id: served.id, user: 'ann', messages, toolOutputs, ...given });
          const until = (holds) => eventually(() => call('view').then((view) => holds(view) && view));
          return {
            call,
            until,
            say: (text) => call('sendMessage', { text }),
            decide: (card, approved, reason?) =>
              call('addToolApprovalResponse', { id: card.approval.id, approved, reason }),
            untilReply: (status) => until((view) => view.status === 'ready' && statusOf(view) === status),
          };
        }
        return { ...served, open, page: await open() };
      }, version);
    });
  }
}

export const statusOf = ({ messages }) => messages.at(-1)?.metadata?.status;
export const partsOf = ({ messages }, type, at = -1) =>
  messages.at(at)?.parts.filter((part) => part.type.startsWith(type)) ?? [];
export const cardsOf = (view, at?) => partsOf(view, 'tool-', at);
export const statesOf = (view) => cardsOf(view).map(({ type, state }) => `${type.slice(5)} ${state}`);
export const textsOf = ({ messages }) =>
  messages.map(({ parts }) => parts.flatMap(({ type, text }) => (type === 'text' ? [text] : [])).join('|'));

export const userMessage = (id, text = 'Go') => ({ id, role: 'user', parts: [{ type: 'text', text }] });
export const calls = (...names) => names.map((name) => ({ name, input: {} }));
