// However a gateway words its errors, and whatever it calls a model, no history is lost.
import { defineAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { answer, collect, isSummary, newId, setUp, stage } from '../support';

const exchanges = (count, chars) =>
  Array.from({ length: count * 2 }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: `<fact-${index}> `.padEnd(chars, 'x'),
  }));
const factsIn = (value) => new Set(JSON.stringify(value).match(/<fact-\d+>/g));

/** Rejects a request of more than `limit` characters. A summary repeats the facts that it was given. */
const limitedTo = (limit, message) => (request) => {
  if (JSON.stringify(request).length > limit) return fault.status(400, { message });
  return isSummary(request) ? [...factsIn(request)].join(' ') : 'Fine';
};

test.each([
  ['that we know', "This endpoint's maximum context length is 200000 tokens.", 1000],
  ['that we do not, in a long conversation', 'E_NOPE', 20_000],
])('a transcript that is too long is summarised at once, in words %s', async (_, message, chars) => {
  const { agents, id } = await setUp({ script: limitedTo(chars * 7, message) });
  const chat = agents.conversation('test', { id, messages: exchanges(10, chars) });
  const turn = await chat.send('Go');
  expect((await turn.result()).text).toBe('Fine');
  expect(factsIn(await chat.transcript()).size).toBe(20);
  expect((await collect(turn.events())).map(({ type }) => type)).not.toContain('repair');
});

test('a short transcript that is rejected twice for no known reason is summarised, and not dropped', async () => {
  const { agents, id } = await setUp({ script: limitedTo(7000, 'E_NOPE') });
  const chat = agents.conversation('test', { id, messages: exchanges(10, 1000) });
  await expect(answer(chat, 'Go')).rejects.toMatchObject({ code: 'rejected' });
  expect((await answer(chat, 'Again')).text).toBe('Fine');
  expect(factsIn(await chat.transcript()).size).toBe(20);
});

test('the request that shows whether a summary would help is cut off at once, and counted', async () => {
  const [limited, probed] = [limitedTo(140_000, 'E_NOPE'), [fault.silence('', { usage: { input_tokens: 7e6 } })]];
  const { run } = await setUp({
    script: (request) => (limited(request) === 'Fine' && probed.pop()) || limited(request),
  });
  const { text, usage } = await run('Go', { messages: exchanges(10, 20_000), timeout: '100s' });
  expect([text, usage['claude-sonnet-5-6'].input_tokens > 7e6]).toEqual(['Fine', true]);
});

test('an error that a shorter transcript gets too buys no summary, and changes nothing', async () => {
  const { agents, id, claude } = await setUp({
    script: (request) => (isSummary(request) ? 'A summary' : fault.status(400, { message: 'E_NOPE' })),
  });
  const messages = exchanges(10, 20_000);
  const chat = agents.conversation('test', { id, messages });
  for (const message of ['Go', 'Again', 'And again'])
    await expect(answer(chat, message)).rejects.toMatchObject({ code: 'rejected', usage: {} });
  expect(await chat.transcript()).toEqual(messages);
  expect(claude.requests.filter(({ body }) => isSummary(body))).toEqual([]);
});

test('an unknown model gives way to the fallback', async () => {
  const { run } = await setUp({
    fallbackModels: ['claude-haiku-5-5'],
    script: [fault.status(400, { message: 'claude-sonnet-5-6 is not a valid model ID' }), 'Here'],
  });
  expect(Object.keys((await run()).usage)).toEqual(['claude-haiku-5-5']);
});

test('a price is found under the id that the model was given, whatever the reply calls it', async () => {
  const { agents, claude, startWorker } = await stage();
  const forms = [
    // The agent's model, its name in `prices`, and the reply's name for it.
    ['anthropic/claude-haiku-4.5', 'anthropic/claude-haiku-4.5', 'anthropic/claude-4.5-haiku-20251001'],
    ['anthropic/claude-haiku-4.5', 'claude-haiku-4-5', 'anthropic/claude-haiku-4.5'],
    ['claude-haiku-4-5@20251001', 'claude-haiku-4-5@20251001', 'claude-haiku-4-5'],
    ['arn:aws:bedrock:us-east-1:1:application-inference-profile/a', undefined, 'claude-haiku-4-5-20251001'],
    ['our-fast-model', undefined, 'claude-opus-5-6'],
  ];
  const served = forms.map(([model, listed = model], index) =>
    defineAgent({
      name: `a${index}`,
      model,
      prices: { [listed]: { input: 0, output: 2 }, 'claude-opus-5-6': { input: 0, output: 100 } },
    }),
  );
  const renaming = (url, init) =>
    fetch(url, { ...init, body: JSON.stringify({ ...JSON.parse(init.body), model: 'claude-haiku-4-5' }) });
  await startWorker(served, { anthropic: claude.client().withOptions({ fetch: renaming }) });
  claude.play(forms.map(([, , model]) => reply.text('Hi', { model, usage: { output_tokens: 1e6 } })));
  const costs = [];
  for (const { name } of served) costs.push((await agents.run(name, { id: newId(), message: 'Go' })).cost);
  expect(costs).toEqual([2, 2, 2, 2, 2]);
});
