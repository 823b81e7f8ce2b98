import { defineAgent } from 'durable-claude';
import { localChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import { fault, reply } from 'durable-claude/testing';
import { decodeHeartbeatDetails } from '../../dist/client/sdk/raw-heartbeat-details';
import { holdReplies } from '../channels/held-reply';
import {
  afterTest,
  collect,
  eventually,
  latch,
  newId,
  setUp,
  shown,
  sleep,
  stage,
  tool,
  untilStatus,
} from '../support';
import { follow, grpcError, watchRequests } from './support';

/** A turn that waits for approval of a call, which then runs until `done` opens. */
async function atApproval() {
  const done = latch();
  const tools = [tool('pay', () => done.opened, { approval: true })];
  const staged = await setUp({ tools, script: [reply.call('pay', {}), 'Paid'] });
  const turn = await staged.chat.send('Go');
  const { approvals } = await untilStatus(staged.chat, 'needs_approval');
  return { ...staged, turn, done, approve: () => staged.chat.approve(approvals[0].id) };
}

/** Counts the long polls that are under way. `change` can alter their answers. */
function watchPolls(client, change = (page) => page) {
  const send = client.workflowService.getWorkflowExecutionHistory.bind(client.workflowService);
  const polls = { open: 0 };
  watchRequests(client, 'getWorkflowExecutionHistory').mockImplementation((request: any) => {
    if (!request.nextPageToken) return send(request);
    polls.open++;
    return send(request)
      .then(change)
      .finally(() => polls.open--);
  });
  return polls;
}

describe('readers of one AgentClient', () => {
  test('share one query and one long poll, which ends when the last of them leaves', async () => {
    const { client, chat, turn } = await atApproval();
    const polls = watchPolls(client);
    const [queries, describes] = ['queryWorkflow', 'describeWorkflowExecution'].map((name) =>
      watchRequests(client, name),
    );
    const leaving = [1, 2, 3].map(() => new AbortController());
    const readers = leaving.map(({ signal }) => follow(chat.turn(turn.id), { signal }));
    await Promise.all(readers.map(({ until }) => until('approval')));
    // This one is never read again, so only its signal can say that it has left.
    await turn.events({ signal: leaving[2].signal }).next();
    await sleep(300);
    // The watch describes the workflow once, and so does each `chat.turn`, to check its handle's access.
    expect([polls.open, queries.mock.calls.length, describes.mock.calls.length]).toEqual([1, 1, 1 + readers.length]);

    for (const [index, reader] of readers.entries()) {
      expect(polls.open).toBe(1);
      leaving[index].abort('Left');
      await expect(reader.ended).rejects.toBe('Left');
    }
    await eventually(() => polls.open === 0, 5000);
  });

  test("get nothing through another reader's credentials", async () => {
    const { client, chat, turn } = await atApproval();
    const query = client.workflowService.queryWorkflow.bind(client.workflowService);
    watchRequests(client, 'queryWorkflow').mockImplementation(async (request) => {
      const { metadata } = (client.connection as any).callContextStorage.getStore();
      if (metadata.user !== 'ann') throw grpcError(7, 'Not allowed');
      return query(request);
    });
    const leaving = new AbortController();
    const as = (user) =>
      client.withMetadata({ user }, async () => follow(chat.turn(turn.id), { signal: leaving.signal }));
    const allowed = await as('ann');
    afterTest(() => (leaving.abort(), allowed.ended.catch(() => {})));
    await allowed.until('approval');

    const other = await as('bob');
    await expect(
      Promise.race([other.ended, eventually(() => other.events.length > 0 || leaving.signal.aborted)]),
    ).rejects.toThrow('Not allowed');
  });

  test('do not share a query that was answered before their message was sent', async () => {
    const { client, chat } = await setUp({ script: ['One', 'Two'] });
    await (await chat.send('First')).result();
    const [answered, delivered] = [latch(), latch()];
    const send = client.workflowService.queryWorkflow.bind(client.workflowService);
    watchRequests(client, 'queryWorkflow').mockImplementationOnce((request) =>
      send(request).finally(() => (answered.open(), delivered.opened)),
    );
    const early = chat.turn('second').result();
    await answered.opened;
    const late = (await chat.send('Second', { messageId: 'second' })).result();
    await sleep(50);
    delivered.open();
    await expect(early).rejects.toMatchObject({ code: 'not_found' });
    expect((await late).text).toBe('Two');
  });
});

test('a decision reaches a reader whose last query came after a rejected update', async () => {
  const { chat, turn, done, approve } = await atApproval();
  await expect(chat.approve('wrong')).rejects.toMatchObject({ code: 'unknown_approval' });
  const reader = follow(turn);
  await reader.until('approval');
  await approve();
  await reader.until('decision');
  done.open('ok');
  expect(shown(await reader.ended)).toEqual(['Paid']);
});

test('a reader finishes although the server skips the events of each commit', async () => {
  const { client, turn, done, approve } = await atApproval();
  // Server 1.31 does this only in a rare race, and then the page is longer than was asked for.
  watchPolls(client, (page) => {
    const { events } = page.history;
    if (events.some((event) => event.workflowTaskCompletedEventAttributes))
      page.history.events = Array(4).fill({ eventId: events.at(-1).eventId });
    return page;
  });
  const reader = follow(turn, { timeout: '15s' });
  await reader.until('approval');
  await approve();
  done.open('ok');
  expect(shown(await reader.ended)).toEqual(['Paid']);
});

test('a reader whose long polls are over the rate limit backs off, and still finishes', async () => {
  const { client, turn, done, approve } = await atApproval();
  const sentAt = [];
  watchRequests(client, 'getWorkflowExecutionHistory').mockImplementation(async () => {
    sentAt.push(performance.now());
    throw grpcError(8, 'namespace rate limit exceeded');
  });
  const reader = follow(turn);
  await eventually(() => sentAt.length >= 4);
  expect(sentAt[3] - sentAt[2]).toBeGreaterThan(250);
  await approve();
  done.open('ok');
  expect(shown(await reader.ended)).toEqual(['Paid']);
});

test('a conversation and a start are watched, and a run is not', async () => {
  const { agents, client, chat } = await setUp({ script: () => fault.silence('Some text') });
  const [started, run] = [newId(), newId()];
  const ended = agents.run('test', { id: run, message: 'Go' }).catch((error) => error.code);
  await Promise.all([chat.send('Go'), agents.start('test', { id: started, message: 'Go' })]);
  const intervalOf = async (id) => {
    const details = await eventually(async () => {
      const description = await client.workflow
        .getHandle(id)
        .describe()
        .catch(() => undefined);
      const [activity] = description?.raw.pendingActivities ?? [];
      return activity && decodeHeartbeatDetails(client, id, activity);
    });
    await agents.get(id).stop();
    return details.intervalMs;
  };
  expect(await Promise.all([chat.id, started, run].map(intervalOf))).toEqual([1000, 1000, undefined]);
  expect(await ended).toBe('stopped');
});

test('with no channel, the first piece is shown whole, and a later heartbeat’s text bit by bit', async () => {
  const [first, second] = ['a', 'b'].map((letter) => letter.repeat(200));
  const { agents, claude, startWorker } = await stage({ script: [reply.text(first + second, { chunkChars: 200 })] });
  const { anthropic, allow } = holdReplies(claude);
  await startWorker(defineAgent({ name: 'test' }), { anthropic });
  afterTest(() => allow(Infinity));
  const reader = follow(await agents.start('test', { message: 'Go' }));
  allow(1);
  await reader.until('text');
  allow(2);
  await eventually(() => shown(reader.events)[0] === first + second, 15_000);

  const [atOnce, ...paced] = reader.events.filter(({ type }) => type === 'text');
  expect(atOnce.text).toBe(first);
  expect(paced.length).toBeGreaterThan(1);
  allow(Infinity);
  await reader.ended;
});

test("live text goes on after the client's clock steps back", async () => {
  const { agents, claude, startWorker } = await stage({ script: [reply.text('one two six ten ', { chunkChars: 4 })] });
  const { anthropic, allow } = holdReplies(claude);
  await startWorker(defineAgent({ name: 'test' }), { anthropic, heartbeatInterval: '100ms' });
  afterTest(() => allow(Infinity));
  // The clock is ahead at first, so that after the step the deadlines of gRPC still agree with the server's.
  const now = Date.now;
  const clock = jest.spyOn(Date, 'now').mockImplementation(() => now() + 3_600_000);
  afterTest(() => clock.mockRestore());
  const reader = follow(await agents.start('test', { message: 'Go' }));
  allow(1);
  await reader.until('text');

  clock.mockRestore();
  allow(2);
  await eventually(() => shown(reader.events)[0] === 'one two ', 15_000);
  allow(3);
  await eventually(() => shown(reader.events)[0] === 'one two six ', 15_000);
  allow(Infinity);
  await reader.ended;
});

describe('on a channel', () => {
  test('a late reader gets the whole reply so far, which is more than a heartbeat holds', async () => {
    const channel = localChannel();
    const soFar = '😀 word '.repeat(3000);
    const { client, chat } = await setUp({ script: [fault.silence(soFar)], worker: { channel } });
    const turn = await chat.send('Go');
    const readers = [];
    for (const _ of ['early', 'late']) {
      const reader = follow(new AgentClient({ client, channel }).get(chat.id).turn(turn.id));
      await eventually(() => shown(reader.events)[0] === soFar, 15_000);
      readers.push(reader);
    }
    await turn.stop();
    await Promise.all(readers.map(({ ended }) => ended));
  });

  test('once a heartbeat has made up for a lost entry, text comes from the channel again', async () => {
    const local = localChannel();
    let entries = 0;
    const append = async (key, entry) => {
      if (!atob(JSON.parse(entry).data).includes('two ')) await local.append(key, entry);
      entries++;
    };
    const channel = { ...local, append };
    const { claude, client, taskQueue, startWorker } = await stage({
      script: [reply.text('one two six ten ', { chunkChars: 4 })],
    });
    const { anthropic, allow } = holdReplies(claude);
    await startWorker(defineAgent({ name: 'test' }), { anthropic, channel, heartbeatInterval: '100ms' });
    afterTest(() => allow(Infinity));
    const id = newId();
    const reader = follow(await new AgentClient({ client, taskQueue, channel }).start('test', { id, message: 'Go' }));
    const shows = (text) => eventually(() => shown(reader.events)[0] === text, 15_000);
    allow(1);
    await shows('one ');

    // From here on the reader sees only the heartbeat that has the lost text, and sees it after the next entry.
    const describe = client.workflowService.describeWorkflowExecution.bind(client.workflowService);
    const released = latch();
    const describes = watchRequests(client, 'describeWorkflowExecution').mockImplementation(() =>
      released.opened.then(() => old),
    );
    allow(2);
    const old = await eventually(async () => {
      const answer = await describe({ namespace: 'default', execution: { workflowId: id } });
      const details: any = await decodeHeartbeatDetails(client, id, answer.pendingActivities[0]);
      return details?.text?.text === 'one two ' && answer;
    });
    const before = entries;
    allow(3);
    await eventually(() => entries > before);
    released.open();
    await shows('one two six ');
    allow(4);
    await shows('one two six ten ');

    describes.mockRestore();
    allow(Infinity);
    await reader.ended;
  });

  test('entries that are lost, refused or repeated leave the text whole', async () => {
    const local = localChannel();
    let count = 0;
    const append = async (key, entry) => {
      if (++count !== 4) await local.append(key, entry);
      if (count === 3) await local.append(key, entry);
      if (count === 6) throw new Error('Down');
    };
    const channel = { ...local, append };
    const whole = Array.from({ length: 60 }, (_, index) => `${index} `).join('');
    const script = [reply.text(whole, { chunkChars: 3, chunkDelayMs: 30 })];
    const { client, taskQueue, id } = await setUp({ script, worker: { channel } });
    const turn = await new AgentClient({ client, taskQueue, channel }).start('test', { id, message: 'Go' });
    const events = await collect(turn.events());
    expect(count).toBeGreaterThanOrEqual(6);
    expect(events.filter(({ type }) => type === 'retry')).toEqual([]);
    expect(shown(events)).toEqual([whole]);
  });
});
