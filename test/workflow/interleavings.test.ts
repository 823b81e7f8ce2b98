import { defineAgent, handOff, subAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import fc from 'fast-check';
import { z } from 'zod';
import { eventually, newId, sleep, stage, tool } from '../support';

const CORRUPT = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'bm90IGEgcG5n' } };
const CLERK = 'You are the clerk.';
const SOON = { headers: { 'retry-after-ms': '10' } };
const calls = (...names) =>
  reply.calls(
    names.map((name) => ({ name, input: name === 'clerk' ? { task: 'Pay and sign' } : {} })),
    { thinking: 'Work to do.' },
  );

const ANSWERS = {
  text: reply.text('Done', { thinking: 'All set.' }),
  slowText: reply.text('Done, slowly', { delayMs: 150 }),
  calls: calls('slow', 'pay', 'quick'),
  twoPayments: calls('pay', 'pay'),
  question: calls('ask', 'pay'),
  background: calls('order', 'order'),
  handOff: calls('pass_on', 'ask'),
  delegation: calls('clerk', 'order'),
  badImage: calls('corrupt', 'quick'),
  unknownTool: calls('nonesuch'),
  empty: reply.blocks([]),
  cutCall: fault.truncatedCall('pay', '{"a'),
  overloaded: fault.status(529, SOON),
  rejected: fault.status(400),
  refusal: reply.text('No', { stopReason: 'refusal' }),
  unauthorised: fault.status(401),
};

const FAILURES = /^(stopped|rejected|refusal|max_tokens)$/;
const KINDS = 'send send steer repeat stop approve deny edit resolve resolve reject upgrade move'.split(' ');
const action = fc.record({
  kind: fc.constantFrom(...KINDS),
  pauseMs: fc.constantFrom(0, 0, 40, 200),
});

const isLate = (error) => expect(error.code).toMatch(/unknown_approval|unknown_call|already_decided/);

/** Two agents that hand off to each other, and a sub-agent of both. */
function defineAgents(paid) {
  const pay = tool('pay', (input, { idempotencyKey }) => paid.push({ id: idempotencyKey, input }), {
    approval: true,
    atMostOnce: true,
  });
  const ask = tool('ask', undefined, { external: { result: z.string() } });
  const clerk = defineAgent({ name: 'clerk', system: CLERK, tools: [pay, ask] });
  const tools = [
    tool('quick', () => 'ok'),
    tool('slow', (_input, { signal }) => sleep(150, 'ok', { signal })),
    tool('corrupt', () => CORRUPT),
    tool('order', () => sleep(20), { external: { result: z.string(), background: true } }),
    subAgent(clerk, { description: 'Pays and signs.' }),
    pay,
    ask,
  ];
  const passingTo = (name, other) =>
    defineAgent({
      name,
      system: `You are ${name}.`,
      tools: [...tools, handOff(other, { name: 'pass_on', description: 'Passes on.' })],
    });
  return [passingTo('test', 'other'), passingTo('other', 'test')];
}

test('under any interleaving, the API accepts every request, and each message and each call has one outcome', async () => {
  const paid = [];
  const { agents, claude, startWorker } = await stage();
  await startWorker(defineAgents(paid), { rollover: { events: 60 } });
  const seen = new Set();

  async function scenario(actions, answers) {
    const script = answers.map((name) => ANSWERS[name]);
    claude.play(({ system, messages }) => {
      if (JSON.stringify(system).includes(CLERK)) return messages.length === 1 ? calls('pay', 'ask') : 'Signed';
      return script.shift() ?? 'Done';
    });
    const chat = agents.conversation('test', { id: newId() });
    const turns = [await chat.send('<0>')];
    const edits = new Map();
    const resolved = [];

    /** Two people act at once, and exactly one of them may win. */
    async function race(first, second) {
      const results = await Promise.all([first, second].map((tried) => tried.then(() => true, isLate)));
      expect(results).not.toEqual([true, true]);
      return results;
    }
    async function decide(kind, { id }) {
      if (kind !== 'edit') return chat[kind](id).catch(isLate);
      const input = { amount: edits.size };
      const [won] = await race(chat.approve(id, { input }), chat.approve(id));
      if (won) edits.set(id, input);
    }
    async function settle(kind, call) {
      const values = ['a', 'b'].map((each) => `<${each} for ${call.id}>`);
      const receipts = [chat[kind](call.id, values[0]), chat.resolve(call.id, values[1])];
      // On a busy machine an answer can be stored, and its sender then does not learn whether it won.
      const statuses = await Promise.all(receipts.map((receipt) => receipt.then(({ status }) => status, isLate)));
      expect(statuses).not.toEqual(['accepted', 'accepted']);
      const winner = statuses.indexOf('accepted');
      if (winner >= 0) resolved.push({ ...call, won: values[winner], lost: values[1 - winner] });
    }

    for (const { kind, pauseMs } of actions) {
      await sleep(pauseMs);
      if (kind === 'stop') await chat.stop();
      else if (kind === 'repeat') await chat.send('<a repeat>', { messageId: turns[0].id });
      else if (kind === 'send' || kind === 'steer')
        turns.push(await chat.send(`<${turns.length}>`, { steer: kind === 'steer' }));
      else if (kind === 'upgrade') await chat.upgrade({ context: { plan: 'pro' } });
      else if (kind === 'move') await chat.upgrade({ agent: 'other' });
      else if (kind === 'resolve' || kind === 'reject')
        for (const call of (await chat.state()).waiting.slice(-1)) await settle(kind, call);
      else for (const approval of (await chat.state()).approvals.slice(-1)) await decide(kind, approval);
    }
    const { decisions } = await eventually(async () => {
      const state = await chat.state();
      if (state.status === 'blocked') await chat.resume();
      for (const [index, approval] of state.approvals.entries()) await decide(index ? 'approve' : 'edit', approval);
      for (const call of state.waiting) await settle('resolve', call);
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
    for (const { id, agent, background, won, lost } of resolved) {
      expect(transcript).not.toContain(lost);
      // An outcome is withdrawn, as a message is, if the API rejects its turn.
      const isKept = background
        ? await chat
            .turn(id)
            .result()
            .then(
              () => true,
              ({ code }) => (expect(code).toMatch(FAILURES), false),
            )
        : agent !== 'clerk';
      expect(isKept ? [1] : [0, 1]).toContain(transcript.split(won).length - 1);
      seen.add(background ? 'outcome' : agent === 'clerk' ? 'result of a sub-agent' : 'result');
    }
    for (const turn of turns) for await (const { type } of turn.events()) if (type === 'hand_off') seen.add(type);
    // The API has to see a corrupt image to refuse it. Anything else is ours to get right.
    expect(claude.rejections.filter((message) => !message.includes('corrupt'))).toEqual([]);
    const approved = decisions.filter(({ verdict }) => verdict === 'approved').map(({ id }) => id);
    const payments = paid.splice(0);
    const ids = payments.map(({ id }) => id);
    expect(approved).toEqual(expect.arrayContaining(ids));
    expect(new Set(ids).size).toBe(ids.length);
    for (const { id, input } of payments) {
      expect(input).toEqual(edits.get(id) ?? {});
      seen.add(edits.has(id) ? 'edited payment' : 'payment');
    }
    await chat.close();
  }

  const answers = fc.array(fc.constantFrom(...Object.keys(ANSWERS)), { minLength: 2, maxLength: 6 });
  await fc.assert(fc.asyncProperty(fc.array(action, { minLength: 2, maxLength: 8 }), answers, scenario), {
    seed: Number(process.env.PROPERTY_SEED ?? 2026),
    numRuns: Number(process.env.PROPERTY_RUNS ?? 12),
    endOnFailure: true,
  });
  expect([...seen]).toEqual(
    expect.arrayContaining(['end_turn', 'stopped', 'edited payment', 'result', 'outcome', 'hand_off']),
  );
}, 600_000);
