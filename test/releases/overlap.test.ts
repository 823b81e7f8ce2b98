// While workers of an earlier release and of this one share a task queue, work may wait, but none is lost or doubled.
import { answer, eventually, newId } from '../support';
import { fleetOf, obey } from './fleet';

const MESSAGE = 'Use quick helper';

describe.each(['0.1.0', '0.2.0'])('beside %s', (release) => {
  test('a conversation is served whole, whichever worker gets which task', async () => {
    const fleet = await fleetOf(release, obey);
    const { agents, client, claude } = fleet;
    let turns = 0;
    const converse = async (agent = 'plain') => {
      const chat = agents.conversation(agent, { id: newId() });
      const turn = await chat.send(MESSAGE);
      turns++;
      await chat.approve((await eventually(async () => (await chat.state()).approvals[0])).id);
      expect(await turn.result()).toMatchObject({ text: `Answered: ${MESSAGE}`, steps: 3 });
      return chat;
    };
    const run = async (agent) => (await agents.run(agent, { id: newId(), message: 'Hello' })).text;

    // The old worker takes a new conversation's first task, and its sub-agent's. The new one runs their activities.
    await Promise.all([fleet.runOld({ only: 'workflows' }), fleet.runNew({ only: 'activities' })]);
    const frozen = await converse();
    expect(await fleet.runsOf(frozen.id)).toEqual(['frozen']);

    // The old worker runs the engine's activities.
    await Promise.all([fleet.runOld({ only: 'activities' }), fleet.runNew({ only: 'workflows' })]);
    const moved = await converse();
    expect(await fleet.runsOf(moved.id)).toEqual(['engine']);
    if (release === '0.2.0') expect(await run('guarded')).toBe('ANSWERED: HELLO');

    // Alone, it can neither read nor serve what the engine has begun, so the message waits.
    await fleet.runNew(null);
    await fleet.runOld();
    const handle = client.workflow.getHandle(moved.id);
    await expect(handle.query('state')).rejects.toThrow();
    await handle.signal('send', { message: 'Waiting', messageId: 'waiting' });
    await eventually(async () => (await handle.describe()).raw.pendingWorkflowTask?.attempt > 1);

    // Both take whatever they get.
    await fleet.runNew();
    const mixed = await Promise.all([converse(), converse(), converse(), converse()]);
    await answer(frozen, 'Again');
    await fleet.runOld(null);

    expect(await moved.turn('waiting').result()).toMatchObject({ text: 'Answered: Waiting' });
    for (const chat of [frozen, moved, ...mixed]) {
      await answer(chat, 'Last');
      expect((await fleet.runsOf(chat.id)).at(-1)).toBe('engine');
      const [{ steps }] = await chat.turns();
      expect(steps.flatMap(({ calls }) => calls.map(({ result }) => result))).toEqual([
        'quick is done',
        'Answered: Use pay',
      ]);
    }
    for (const name of ['quick', 'pay']) expect(fleet.effects(name)).toHaveLength(turns);
    expect(fleet.effects('pay').slice(0, 2)).toMatchObject([{ release: 'current' }, { release }]);
    // Five for each turn with its sub-agent, one for each last message, and three or two others.
    expect(claude.requests).toHaveLength(turns * 6 + (release === '0.2.0' ? 3 : 2));
    expect(claude.rejections).toEqual([]);
  }, 240_000);
});
