// Conversations that a real worker of an earlier release has left, in every kind of place, go on under this one.
import { fault } from 'durable-claude/testing';
import { answer, collect, eventually, latch, newId, untilStatus, untilWaiting } from '../support';
import { fleetOf, obey } from './fleet';
import { expectSameTurns } from './readers';

const LARGE = `Large ${'words '.repeat(50_000)}`;
const typesOf = (events) => events.map(({ type }) => type).filter((type) => type !== 'retry' && type !== 'thinking');
const send = (chat, message, messageId = 'first') => chat.send(message, { messageId });
const first = (chat) => chat.turn('first').result();
const approvalOf = async (chat) => (await eventually(async () => (await chat.state()).approvals[0])).id;

/** `leave` gets a handle of the old client. `resume` gets today's, and whatever `leave` returned. */
const PLACES = {
  idle: {
    async leave({ old }) {
      const turn = await send(old, 'Use quick');
      return { events: await collect(turn.events()), result: await turn.result(), turns: await old.turns?.() };
    },
    async resume({ chat, runs }, { events, result, turns }) {
      for (const expected of [['frozen'], ['frozen', 'engine']]) {
        expect(await runs()).toEqual(expected);
        expect(await first(chat)).toEqual(result);
        expect(typesOf(await collect(chat.turn('first').events()))).toEqual(typesOf(events));
        const [turn] = await chat.turns();
        expect(turn).toMatchObject({ message: 'Use quick', steps: [{ calls: [{ result: 'quick is done' }] }, {}] });
        if (turns) expectSameTurns([turn], turns);
        await answer(chat, 'Again');
      }
    },
  },
  // Its reply then starts a sub-agent, which is a new child of a frozen parent.
  'mid-request': {
    leave: ({ old, asked }) => send(old, 'Use helper quick').then(() => asked('Use helper quick')),
    async resume({ chat, fleet }) {
      await chat.approve(await approvalOf(chat));
      expect(await first(chat)).toMatchObject({ text: 'Answered: Use helper quick', steps: 3 });
      const [{ steps }] = await chat.turns();
      expect(await fleet.runsOf(steps[0].calls[0].conversationId)).toEqual(['engine']);
    },
  },
  'mid-tool': {
    leave: ({ old, fleet }) => send(old, 'Use slow').then(() => eventually(() => fleet.effects('slow')[0])),
    async resume({ chat, fleet }, { key }) {
      expect(await first(chat)).toMatchObject({ text: 'Answered: Use slow', steps: 2 });
      expect(fleet.effects('slow').at(-1)).toMatchObject({ key, release: 'current' });
    },
  },
  blocked: {
    leave: ({ old }) => send(old, 'Blocked').then(() => untilStatus(old, 'blocked')),
    async resume({ chat }) {
      await chat.resume();
      expect(await first(chat)).toMatchObject({ text: 'Answered: Blocked' });
    },
  },
  // A reader goes on across the handover, and a message waits in the queue meanwhile.
  'at an approval': {
    leave: ({ old }) => send(old, 'Use pay').then(() => approvalOf(old)),
    async resume({ chat, runs, fleet }, id) {
      const events = [];
      for await (const event of chat.turn('first').events()) {
        events.push(event);
        if (event.type !== 'approval') continue;
        await send(chat, 'Queued', 'second');
        expect(await chat.turns()).toMatchObject([{ status: 'running' }, { status: 'queued' }]);
        expect(await runs()).toEqual(['frozen']);
        await chat.approve(id, { by: 'finance' });
      }
      expect([...new Set(typesOf(events).slice(6))]).toEqual(['text']);
      expect(typesOf(events).slice(0, 6)).toEqual(['step', 'call', 'approval', 'decision', 'result', 'step']);
      expect(await chat.turn('second').result()).toMatchObject({ text: 'Answered: Queued' });
      expect(fleet.effects('pay').filter(({ key }) => key === id)).toHaveLength(1);
    },
  },
  'at an approval, with a follower': {
    leave: ({ old }) => send(old, 'Use pay').then(() => approvalOf(old)),
    async resume({ chat }, id) {
      const [turns, results] = [new Map(), []];
      let deciding;
      for await (const change of chat.follow()) {
        if (change.type === 'current') deciding ??= send(chat, 'Queued', 'second').then(() => chat.approve(id));
        if (change.type === 'turn') turns.set(change.turn.id, change.turn);
        if (change.type === 'event' && change.event.type === 'result') results.push(change.event.text);
        if (turns.get('second')?.status === 'done') break;
      }
      await deciding;
      expect(results).toEqual(['pay is done']);
      expect([...turns.values()]).toEqual(await chat.turns());
    },
  },
  'at an approval whose message is then edited': {
    leave: ({ old }) => send(old, 'Use pay').then(() => approvalOf(old)),
    async resume({ chat, handle, fleet }, id) {
      await handle.signal('withdraw', { id: 'given-up' });
      const approving = handle.executeUpdate('approve', { args: [{ id }], updateId: 'given-up/1' });
      await expect(approving).rejects.toMatchObject({ cause: { message: 'Its sender has withdrawn it.' } });
      await chat.send('Edited', { replace: 'first' });
      await (await send(chat, 'After', 'after')).result();
      expect((await chat.turns()).map(({ message, status }) => [message, status])).toEqual([
        ['Edited', 'done'],
        ['After', 'done'],
      ]);
      expect(fleet.effects('pay').filter(({ key }) => key === id)).toEqual([]);
    },
  },
  // Its state is large, so the stop comes while a carrier still holds up the handover.
  'idle, and then edited and stopped': {
    leave: ({ old }) => answer(old, LARGE).then(() => answer(old, 'Small', { messageId: 'small' })),
    async resume({ chat, handle }) {
      await handle.signal('replace', { turnId: 'small', changeId: 'change', messageId: 'edit', message: 'Use pay' });
      await handle.signal('stop');
      await expect(chat.turn('edit').result()).rejects.toMatchObject({ code: 'stopped' });
    },
  },
  'in a sub-agent': {
    leave: ({ old }) => send(old, 'Use helper').then(() => approvalOf(old)),
    async resume({ chat, fleet }, id) {
      await chat.approve(id);
      const { usage } = await first(chat);
      const [{ steps }] = await chat.turns();
      expect(steps[0].calls).toMatchObject([{ result: 'Answered: Use pay' }]);
      expect(await fleet.runsOf(steps[0].calls[0].conversationId)).toEqual(['frozen', 'engine']);
      const output = (each) => Object.values<any>(each)[0].output_tokens;
      expect(output(usage)).toBeGreaterThan(output(steps[0].usage) + output(steps[1].usage));
      expect(fleet.effects('pay').filter(({ key }) => key === id)).toHaveLength(1);
    },
  },
  'in a carrier': {
    async leave({ old, handle }) {
      await answer(old, 'Small');
      await send(old, LARGE);
      await eventually(async () => (await handle.describe()).raw.pendingChildren.length > 0);
      await send(old, 'Meanwhile', 'second');
    },
    async resume({ chat }) {
      expect(await chat.turn('second').result()).toMatchObject({ text: 'Answered: Meanwhile' });
      expect((await chat.turns()).map(({ message }) => message)).toEqual(['Small', LARGE, 'Meanwhile']);
    },
  },
  'started with no worker': {
    afterStop: ({ old }) => send(old, 'Use quick'),
    async resume({ chat, runs }) {
      expect(await first(chat)).toMatchObject({ text: 'Answered: Use quick' });
      expect(await runs()).toEqual(['engine']);
    },
  },
  closed: {
    staysFrozen: true,
    async leave({ old, handle }) {
      const result = await (await send(old, 'Use quick')).result();
      await old.close();
      await handle.result();
      return { result, transcript: await old.transcript() };
    },
    async resume({ chat }, { result, transcript }) {
      expect(await first(chat)).toEqual(result);
      expect(await chat.export()).toMatchObject({ messages: transcript, turns: [{ id: 'first', from: 0 }] });
      expect(await chat.turns()).toMatchObject([{ status: 'done', steps: [{}, { text: result.text }] }]);
      expect((await chat.request('first', 2)).messages).toHaveLength(3);
    },
  },
};

const LATER_PLACES = {
  'in a batch': {
    agent: 'batched',
    leave: ({ old }) => send(old, 'Batched').then(() => eventually(async () => (await old.state()).batch)),
    async resume({ chat, fleet }) {
      expect(await first(chat)).toMatchObject({ text: 'Answered: Batched' });
      expect(fleet.claude.batches).toHaveLength(1);
    },
  },
  // The first answer reaches the frozen run, and the second the engine.
  'waiting in the background': {
    agent: 'waiting',
    leave: ({ old }) => answer(old, 'Use ship ship').then(() => untilWaiting(old, 2)),
    async resume({ chat }, waiting) {
      for (const [index, { id }] of waiting.entries()) {
        await chat.resolve(id, `Parcel ${index}`);
        await chat.turn(id).result();
      }
      expect(await chat.turns()).toMatchObject([
        { origin: 'user' },
        { origin: 'tool', message: 'Parcel 0', status: 'done' },
        { origin: 'tool', message: 'Parcel 1', status: 'done' },
      ]);
    },
  },
  'mid-request, with guards': {
    agent: 'guarded',
    leave: ({ old, asked }) => send(old, 'Use quick quick').then(() => asked('Use quick quick')),
    async resume({ chat, fleet }) {
      expect(await first(chat)).toMatchObject({ text: 'ANSWERED: USE QUICK QUICK' });
      const [{ steps, key }] = await chat.turns();
      const checked = { calls: [{ result: expect.stringContaining('and checked') }] };
      expect(steps).toMatchObject([checked, checked, {}]);
      expect(await eventually(() => fleet.effects(`ended ${chat.id} 1`)[0])).toMatchObject({ key });
    },
  },
  // The frozen run and the engine both report its turn.
  'in its last request, with onTurnEnd': {
    agent: 'guarded',
    leave: ({ old, asked }) => send(old, 'Last').then(() => asked('Last')),
    async resume({ chat, fleet }) {
      await first(chat);
      const [{ key }] = await chat.turns();
      await eventually(() => fleet.effects(`ended ${chat.id} 1`)[0]);
      expect([...new Set(fleet.effects(`ended ${chat.id} 1`).map((effect) => effect.key))]).toEqual([key]);
    },
  },
};

test.each([
  ['0.1.0', PLACES],
  ['0.2.0', { ...PLACES, ...LATER_PLACES }],
])(
  'every conversation that %s left goes on, and moves to the engine',
  async (release, places) => {
    const deploy = latch();
    const held = new Set();
    let isDeployed = false;
    const fleet = await fleetOf(release, async (request) => {
      const { content } = request.messages[0];
      if (!isDeployed && content === 'Blocked') return fault.status(401);
      if (['Use helper quick', 'Use quick quick', 'Last', 'Batched'].includes(content))
        await (held.add(content), deploy.opened);
      return obey(request);
    });
    const cases = Object.entries<any>(places).map(([name, place]) => {
      const id = newId();
      const [old, chat] = [fleet.oldAgents, fleet.agents].map((agents) =>
        agents.conversation(place.agent ?? 'plain', { id }),
      );
      const asked = (message) => eventually(() => held.has(message));
      const given = {
        old,
        chat,
        fleet,
        asked,
        handle: fleet.client.workflow.getHandle(id),
        runs: () => fleet.runsOf(id),
      };
      return { name, ...place, given };
    });
    const inEach = async (work) => {
      const ends = await Promise.allSettled(cases.map(work));
      expect(
        ends.flatMap((end, index) => (end.status === 'rejected' ? `${cases[index].name}: ${end.reason.stack}` : [])),
      ).toEqual([]);
    };

    await fleet.runOld({ stallsCarriers: true });
    await inEach(async (each) => (each.left = await each.leave?.(each.given)));
    await fleet.runOld(null);
    await inEach((each) => each.afterStop?.(each.given));
    isDeployed = true;
    deploy.open();
    await fleet.runNew();
    await inEach(async ({ resume, given, left, staysFrozen }) => {
      await resume(given, left);
      await eventually(async () => (await given.runs()).at(-1) === (staysFrozen ? 'frozen' : 'engine'));
    });
    expect(fleet.claude.rejections).toEqual([]);
  },
  240_000,
);
