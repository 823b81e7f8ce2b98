import { getRequestListener } from '@hono/node-server';
import { fault } from 'durable-claude/testing';
import express from 'express';
import { Hono } from 'hono';
import { onExpress } from '../../examples/chat-page/frameworks';
import { listen, serveChat, userMessage } from './support';

const headers = { 'content-type': 'application/json', 'x-user': 'ann' };
const post = (url, body) => fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
const onHono = (handler) => getRequestListener(new Hono().all('/api/chat/*', (c) => handler(c.req.raw)).fetch);

// Hono comes last, because by default it replaces the global Request and Response.
test('a body that other middleware has read is reported as that', async () => {
  const { id, handler, errors } = await serveChat();
  const origin = await listen(express().use(express.json(), onExpress(handler)));
  expect((await post(`${origin}/api/chat`, { id, message: userMessage('one') })).status).toBe(500);
  expect(errors).toMatchObject([{ message: expect.stringContaining('already been read') }]);
});

test.each([
  ['Express', onExpress],
  ['Hono', onHono],
])('%s sends text as it comes, serves every route, and refuses a large body', async (_, mount) => {
  const { id, handler } = await serveChat({ script: [fault.silence('Once upon')] });
  const api = `${await listen(mount(handler))}/api/chat`;
  const { body } = await post(api, { id, message: userMessage('one') });
  let text = '';
  for await (const chunk of body.pipeThrough(new TextDecoderStream()))
    if ((text += chunk).includes('text-delta')) break;

  const resumed = await fetch(`${api}/${id}/stream`, { headers });
  expect((await fetch(`${api}/${id}/stop`, { method: 'POST', headers: { 'x-user': 'ann' } })).status).toBe(204);
  expect(await resumed.text()).toMatch(/"type":"abort"[^]*\[DONE\]/);
  expect(await (await fetch(`${api}/${id}/messages`, { headers })).text()).toContain('"text":"Once');
  const large = await post(api, { id, message: userMessage('two', 'x'.repeat(10 * 2 ** 20)) });
  expect([large.status, await large.text()]).toEqual([
    413,
    'That message is too large. It has room for about 6 MB of files.',
  ]);
});
