import { randomUUID } from 'node:crypto';
import { chatHandler } from 'durable-claude/http';
import { fault, reply } from 'durable-claude/testing';
import {
  answer,
  callsThenDone,
  collect,
  eventually,
  historiesOf,
  isSummary,
  newId,
  png,
  setUp,
  tool,
} from '../support';
import { echo, followed, historyStage, logParts, saidFrom, saidIn, wordsOf } from './support';

test('every reader reaches the first turn, after many compactions and rollovers', async () => {
  const staged = await historyStage();
  const { chat, talk, claude, client, agents, id } = staged;
  const image = png(20_000);
  await answer(chat, [image, { type: 'text', text: 'call lookUp' }], { messageId: 'first' });
  let cursor;
  for await (const change of chat.follow()) if (change.type === 'current' && (cursor = change.cursor)) break;
  await talk(1, 32);
  expect(claude.requests.filter(({ body }) => isSummary(body)).length).toBeGreaterThan(3);
  expect((await historiesOf(client, id)).length).toBeGreaterThan(2);
  expect(JSON.stringify(await chat.transcript())).not.toContain('Message 1 ');
  // More than fill one list.
  await eventually(async () => (await logParts(staged)).length > 17);

  const turns = await chat.turns();
  expect(saidIn(turns.slice(1))).toEqual(saidFrom(1, 32));
  expect(turns[0]).toMatchObject({
    message: [image, { text: 'call lookUp' }],
    steps: [{ calls: [{ tool: 'lookUp', result: 'Looked up' }] }, { text: 'Re: a result' }],
  });
  expect(turns.filter(({ compacted }) => compacted)).toEqual([]);
  const paged = [];
  for (let page; (page = await chat.turns({ limit: 5, before: paged[0]?.id })).length > 0;) paged.unshift(...page);
  expect(paged).toEqual(turns);
  expect(await followed(chat)).toEqual(turns);
  expect(await followed(chat, { after: cursor })).toEqual(turns.slice(1));
  expect((await chat.export()).history).toEqual(turns);
  expect(await chat.export({ history: false })).not.toHaveProperty('history');
  expect((await chat.turn('m1').result()).text).toBe('Re: Message 1');
  expect((await collect(chat.turn('first').events())).map(({ type }) => type)).toEqual([
    'step',
    'call',
    'result',
    'step',
    'text',
  ]);
  await expect(chat.turns({ before: 'never' })).rejects.toMatchObject({ code: 'not_found' });

  const handler = chatHandler({ agents, agent: 'test', authorize: () => ({ id, owner: 'ann' }) });
  const response = await handler(new Request('http://127.0.0.1/api/chat/c/messages?limit=2&before=m2'));
  const { messages }: any = await response.json();
  expect(messages.map((message) => message.id)).toEqual(['first', 'first:reply', 'm1', 'm1:reply']);
  expect(messages[0].parts[0]).toMatchObject({ type: 'file', url: expect.stringContaining(image.source.data) });
});

test('by default, a question after a large upload leaves the upload and the first message', async () => {
  const staged = await setUp({ script: echo, contextWindow: 200_000 });
  const { chat, claude } = staged;
  const upload = {
    type: 'document',
    source: { type: 'text', media_type: 'text/plain', data: 'word '.repeat(130_000) },
  };
  const image = png(3_000_000);
  await answer(chat, 'My first words');
  await answer(chat, [image, upload, { type: 'text', text: 'Read this' }]);
  await answer(chat, 'A question');
  await answer(chat, 'Another question');
  expect(claude.requests.some(({ body }) => isSummary(body))).toBe(true);
  await eventually(async () => (await logParts(staged)).length > 4);
  await answer(chat, 'A last question');

  const messages = (await chat.turns()).map(({ message }) => message);
  expect(messages.slice(0, 3)).toEqual([
    'My first words',
    [image, upload, { type: 'text', text: 'Read this' }],
    'A question',
  ]);
});

test('a repair changes only what Claude is sent', async () => {
  const image = png(30_000);
  const script = [
    'Seen',
    fault.status(400, { message: 'messages.0.content.0.image.source.base64: Could not process image' }),
  ];
  const { chat, talk } = await historyStage({ script: (request) => script.shift() ?? echo(request) });
  await answer(chat, [image, { type: 'text', text: 'Look' }]);
  await talk(1, 3);
  expect(JSON.stringify(await chat.transcript())).not.toContain(image.source.data);
  expect((await chat.turns())[0].message).toEqual([image, { type: 'text', text: 'Look' }]);
});

test('one long turn keeps every step, and the state that a rollover copies does not grow', async () => {
  const script = callsThenDone('read', 40);
  const { chat, client, id } = await historyStage({
    tools: [tool('read', ({ step }) => wordsOf(step).repeat(2))],
    script: (request) => (isSummary(request) ? 'It read.' : script.shift()),
  });
  const turn = await chat.send('Read them all');
  await turn.result();

  const [{ message, steps }] = await chat.turns();
  const results = Array.from({ length: 40 }, (_, step) => wordsOf(step).repeat(2));
  expect([message, steps.flatMap(({ calls }) => calls.map(({ result }) => result))]).toEqual([
    'Read them all',
    results,
  ]);
  expect((await collect(turn.events())).filter(({ type }) => type === 'result')).toHaveLength(40);
  const inputs = (await historiesOf(client, id)).map(
    ({ events }) => events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data.length,
  );
  expect(inputs.length).toBeGreaterThan(2);
  expect(Math.max(...inputs)).toBeLessThan(results.join('').length * 0.75);
});

test('a short chat starts nothing more', async () => {
  const { chat, client, id } = await setUp({ script: [reply.text('One'), 'Two'] });
  await answer(chat, 'Hello');
  await answer(chat, 'Again');
  await chat.close();
  await client.workflow.getHandle(id).result();
  const [{ events }] = await historiesOf(client, id);
  const started = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(started).toEqual(['claudeAgent.pin', 'claudeAgent.ask', 'claudeAgent.ask']);
});

test('the history outlasts a reset and a close, and a missing part is an error that names it', async () => {
  const staged = await historyStage();
  const { chat, talk, client, id } = staged;
  await talk(1, 14);
  const { runId } = await client.workflow.getHandle(id).describe();
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  await client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id, runId },
    workflowTaskFinishEventId: events.findLast((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: randomUUID(),
  });
  await talk(15, 15);
  await chat.close();
  expect(saidIn(await chat.turns())).toEqual(saidFrom(1, 15));

  const { workflowId } = (await logParts(staged)).at(-1);
  await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });
  const failure = await eventually(() =>
    chat.turns().then(
      () => undefined,
      (error) => error,
    ),
  );
  expect(failure).toMatchObject({ code: 'store_failed', message: expect.stringContaining(workflowId) });
  expect(saidIn(await chat.turns({ limit: 2 }))).toEqual(saidFrom(14, 15));
});

test('delete removes the parts, and no other conversation’s', async () => {
  const staged = await historyStage();
  const { chat, talk, agents, id, worker } = staged;
  const messages = saidFrom(1, 14).flatMap(([, content, text]) => [
    { role: 'user' as const, content },
    { role: 'assistant' as const, content: text },
  ]);
  const neighbour = agents.conversation('test', { id: `${id}/log-`, messages });
  await Promise.all([talk(1, 14), answer(neighbour, 'Hello')]);
  const isOwn = ({ workflowId }) => !workflowId.startsWith(`${id}/log-/`);
  await eventually(async () => (await logParts(staged)).some(isOwn));
  await chat.delete();

  await eventually(async () => !(await logParts(staged)).some(isOwn));
  expect((await neighbour.turns()).map(({ message }) => message)).toEqual([
    ...saidFrom(1, 14).map(([, words]) => words),
    'Hello',
  ]);
  await worker.stop();
});

test('a part stays while its conversation exists, and deletes itself once that is gone', async () => {
  const { chat, client, taskQueue, id } = await setUp({ script: ['Hi'] });
  await answer(chat, 'Hello');
  const origin = (await client.workflow.getHandle(id).describe()).raw.workflowExecutionInfo.firstRunId;
  const start = (conversation) =>
    client.workflow.start('claudeAgentLogPart', { workflowId: newId(), taskQueue, args: [conversation, 'Words'] });
  const needed = await start({ conversationId: id, origin });
  const orphans = [
    await start({ conversationId: newId(), origin }),
    await start({ conversationId: id, origin: 'earlier' }),
  ];

  for (const orphan of orphans)
    await eventually(() =>
      orphan.describe().then(
        () => false,
        () => true,
      ),
    );
  await eventually(async () => (await needed.describe()).raw.pendingActivities[0]?.lastFailure);
  expect(await needed.query('read')).toBe('Words');
});
