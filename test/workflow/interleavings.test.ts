import { fault, reply } from 'durable-claude/testing';
import fc from 'fast-check';
import { eventually, newId, setUp, sleep, tool } from '../support';

const CORRUPT = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'bm90IGEgcG5n' } };
const SOON = { headers: { 'retry-after-ms': '10' } };
const calls = (...names) =>
  reply.calls(
    names.map((name) => ({ name, input: {} })),
    { thinking: 'Work to do.' },
  );

const ANSWERS = {
  text: reply.text('Done', { thinking: 'All set.' }),
  slowText: reply.text('Done, slowly', { delayMs: 150 }),
  calls: calls('slow', 'pay', 'quick'),
  twoPayments: calls('pay', 'pay'),
  badImage: calls('corrupt', 'quick'),
  unknownTool: calls('nonesuch'),
  empty: reply.blocks([]),
  cutCall: fault.truncatedCall('pay', '{"a'),
  overloaded: fault.status(529, SOON),
  rejected: fault.status(400),
  refusal: reply.text('No', { stopReason: 'refusal' }),
  unauthorised: fault.status(401),
};

const action = fc.record({
  kind: fc.constantFrom('send', 'send', 'steer', 'repeat', 'stop', 'approve', 'deny'),
  pauseMs: fc.constantFrom(0, 0, 40, 200),
});

test('under any interleaving, the API accepts every request and each message has one outcome', async () => {
  const paid = [];
  const { agents, claude } = await setUp({
    tools: [
      tool('quick', () => 'ok'),
      tool('slow', (_input, { signal }) => sleep(150, 'ok', { signal })),
      tool('corrupt', () => CORRUPT),
      tool('pay', (_input, { idempotencyKey }) => paid.push(idempotencyKey), { approval: true, atMostOnce: true }),
    ],
    worker: { rollover: { events: 60 } },
  });
  const seen = new Set();

  async function scenario(actions, answers) {
    const script = answers.map((name) => ANSWERS[name]);
    claude.play(() => script.shift() ?? 'Done');
    const chat = agents.conversation('test', { id: newId() });
    const turns = [await chat.send('<0>')];
    const decide = (verdict, { id }) =>
      chat[verdict](id).catch((error) => expect(error.code).toMatch(/unknown_approval|already_decided/));
    for (const { kind, pauseMs } of actions) {
      await sleep(pauseMs);
      if (kind === 'stop') await chat.stop();
      else if (kind === 'repeat') await chat.send('<a repeat>', { messageId: turns[0].id });
      else if (kind === 'send' || kind === 'steer')
        turns.push(await chat.send(`<${turns.length}>`, { steer: kind === 'steer' }));
      else for (const approval of (await chat.state()).approvals.slice(-1)) await decide(kind, approval);
    }
    const { decisions } = await eventually(async () => {
      const state = await chat.state();
      if (state.status === 'blocked') await chat.resume();
      for (const approval of state.approvals) await decide('approve', approval);
      return state.status === 'idle' && state;
    });

    const outcomes = () =>
      Promise.all(
        turns.map((turn) =>
          turn.result({ timeout: '30s' }).then(
            ({ stopReason }) => stopReason,
            ({ code }) => code,
          ),
        ),
      );
    const before = await outcomes();
    claude.play(() => 'Still here');
    expect((await (await chat.send('Anyone there?')).result()).text).toBe('Still here');
    expect(await outcomes()).toEqual(before);

    const transcript = JSON.stringify(await chat.transcript());
    expect(transcript).not.toContain('<a repeat>');
    for (const [index, outcome] of before.entries()) {
      seen.add(outcome);
      expect(outcome).toMatch(/^(end_turn|stopped|rejected|refusal|max_tokens)$/);
      const copies = transcript.split(`<${index}>`).length - 1;
      expect(outcome === 'end_turn' ? [1] : [0, 1]).toContain(copies);
    }
    // The API has to see a corrupt image to refuse it. Anything else is ours to get right.
    expect(claude.rejections.filter((message) => !message.includes('corrupt'))).toEqual([]);
    const approved = decisions.filter(({ verdict }) => verdict === 'approved').map(({ id }) => id);
    const payments = paid.splice(0);
    expect(approved).toEqual(expect.arrayContaining(payments));
    expect(new Set(payments).size).toBe(payments.length);
    if (payments.length > 0) seen.add('payment');
    await chat.close();
  }

  const answers = fc.array(fc.constantFrom(...Object.keys(ANSWERS)), { minLength: 2, maxLength: 6 });
  await fc.assert(fc.asyncProperty(fc.array(action, { minLength: 2, maxLength: 7 }), answers, scenario), {
    seed: Number(process.env.PROPERTY_SEED ?? 2026),
    numRuns: Number(process.env.PROPERTY_RUNS ?? 12),
    endOnFailure: true,
  });
  expect([...seen]).toEqual(expect.arrayContaining(['end_turn', 'stopped', 'payment']));
}, 600_000);
