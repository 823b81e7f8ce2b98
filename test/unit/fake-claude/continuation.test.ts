import { reply } from '../../../testing/fake-claude';
import {
  ask,
  assistant,
  call,
  claude,
  failure,
  hello,
  marker,
  result,
  search,
  searchResult,
  summary,
  talk,
  text,
  thought,
  tool,
  user,
} from './support';

describe('signed thinking', () => {
  const setup = { system: 'Be brief.', tools: [tool()] };
  const think = async (scripted, ...messages) => {
    claude.play([scripted, 'ok', 'ok']);
    return assistant(...(await ask({ ...setup, messages })).content);
  };
  let first, second;
  const history = () => [hello, first, user(result('a')), second, hello];
  beforeEach(async () => {
    first = await think(reply.blocks([call('a')], { thinking: 'First.' }), hello);
    second = await think(reply.text('Done.', { thinking: '' }), hello, first, user(result('a')));
  });

  test.each([
    ['the system prompt', () => ({ system: 'Be kind.' }), 1],
    ['a tool', () => ({ tools: [tool({ description: 'New.' })] }), 1],
    ['an earlier result', () => talk(...history().with(2, user(result('a', { content: 'cut' })))), 3],
    [
      'its text',
      () => talk(...history().with(3, assistant({ ...second.content[0], thinking: 'Other.' }, text('Done.')))),
      3,
    ],
    ['earlier thinking', () => talk(...history().with(1, assistant(call('a')))), 3],
  ])('is rejected after a change to %s', async (_, change, index) => {
    const { apiMessage } = await failure(ask({ ...setup, messages: history(), ...change() }));
    expect(apiMessage).toMatch(new RegExp(`^messages\\.${index}\\.content\\.0: .*bound to a different conversation`));
  });

  test('survives cache markers and other spellings of the same prefix', async () => {
    const messages = history()
      .with(0, { role: 'user', content: 'Hello' })
      .with(2, user(result('a', { content: [text('found', marker)] })));
    expect((await ask({ system: [text('Be brief.', marker)], tools: [tool(marker)], messages })).stop_reason).toBe(
      'end_turn',
    );
  });

  test('survives a paused turn', async () => {
    const paused = await think(reply.blocks([search], { thinking: 'Search.' }), ...history());
    const resumed = await think(reply.blocks([searchResult], { thinking: 'Found.' }), ...history(), paused);
    expect((await ask({ ...setup, messages: [...history(), paused, resumed, hello] })).stop_reason).toBe('end_turn');
  });

  test('survives the deletion of what a summary replaced', async () => {
    const compacted = await think(reply.blocks([summary, text('On.')]), ...history());
    const later = await think(reply.text('Yes.', { thinking: 'Later.' }), ...history(), compacted, hello);
    expect((await ask({ ...setup, messages: [compacted, hello, later, hello] })).stop_reason).toBe('end_turn');
  });

  test('is dropped on request, with a report', async () => {
    const thinking = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
    const { input_transformations } = await ask({ messages: history(), thinking });
    expect(input_transformations.map(({ path }) => path)).toEqual(['messages.1.content.0', 'messages.3.content.0']);
  });

  test('from elsewhere passes unchecked', async () => {
    const foreign = assistant({ type: 'thinking', thinking: 'Theirs.', signature: 'Zm9yZWlnbg==' }, text('Hi'));
    expect((await ask(talk(hello, foreign, hello))).stop_reason).toBe('end_turn');
  });
});

describe('resumption', () => {
  const pause = (content, token) =>
    reply.blocks(content, {
      stopReason: 'server_timeout',
      message: { stop_details: { resumption: { type: 'available', token } } },
    });
  const resume = (token, ...replies) => ask({ ...talk(hello, ...replies), resumption: { type: 'enabled', token } });

  test('needs the whole turn back, final thinking included', async () => {
    claude.play([pause([text('One'), thought], 'first'), pause([text('Two')], 'second'), 'ok']);
    const first = assistant(...(await resume(undefined)).content);
    const changed = { status: 400, errorCode: 'resumption_request_changed' };
    expect(await failure(resume('first', assistant(text('One'))))).toMatchObject(changed);
    expect(await failure(resume('first'))).toMatchObject(changed);
    const second = assistant(...(await resume('first', first)).content);
    expect(await failure(resume('second', second))).toMatchObject(changed);
    expect((await resume('second', first, second)).content).toEqual([text('ok')]);
  });

  test('needs a token to continue a paused turn', async () => {
    expect(await failure(resume(undefined, assistant(search)))).toMatchObject({
      errorCode: 'resumption_token_required',
    });
  });
});
