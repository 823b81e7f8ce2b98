import { Decline } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { eventually, latch, pdf, png, tool } from '../support';
import { calls, cardsOf, describeEachClient, partsOf, statesOf, statusOf, textsOf } from './support';

describeEachClient((start, version) => {
  test('a reply has reasoning, progress, whole results, sources and files, and the history has the same', async () => {
    const finish = latch();
    const rows = { rows: 'x'.repeat(5000) };
    const web = { type: 'web_search_result_location', url: 'https://example.com/a', title: 'A', encrypted_index: 'e' };
    const cited = { ...web, cited_text: 'Up' };
    const output = { type: 'bash_code_execution_output', file_id: 'file_1' };
    const made = { type: 'bash_code_execution_result', stdout: '', stderr: '', return_code: 0, content: [output] };
    const { page, history } = await start({
      tools: [tool('read', (_, call) => (call.progress({ done: 1 }), finish.opened))],
      handler: {
        visibleTools: ['read', 'bash_code_execution'],
        reasoning: true,
        fileUrl: (id) => `/files/${id}`,
        metadata: ({ steps }) => ({ requests: steps.length }),
      },
      script: [
        reply.call('read', { table: 'fares' }, { thinking: 'Look first.', text: 'Looking.' }),
        reply.blocks([
          { type: 'server_tool_use', id: 'srvtoolu_1', name: 'bash_code_execution', input: { command: 'plot' } },
          { type: 'bash_code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: made },
          { type: 'text', text: 'Fares rise.', citations: [cited, cited] },
        ]),
      ],
    });
    const sending = page.say('Fares?');
    const during = await page.until((view) => cardsOf(view)[0]?.preliminary);
    expect(cardsOf(during)).toMatchObject([{ input: { table: 'fares' }, output: { done: 1 } }]);
    finish.open(rows);
    const view = await sending;

    const stored = await history();
    expect(stored[1]).toMatchObject({
      id: `${stored[0].id}:reply`,
      metadata: { status: 'done', origin: 'user', requests: 2 },
      parts: [
        { type: 'step-start' },
        { type: 'reasoning', text: 'Look first.' },
        { type: 'text', text: 'Looking.' },
        { type: 'tool-read', state: 'output-available', output: rows },
        { type: 'step-start' },
        { type: 'text', text: 'Fares rise.' },
        { type: 'source-url', url: web.url, title: 'A' },
        { type: 'file', url: '/files/file_1' },
        { type: 'tool-bash_code_execution', output: made },
      ],
    });
    // A tool that the worker ran must not reach `onToolCall`, or make the page post again.
    expect(view).toMatchObject({ status: 'ready', posts: 1, toolCalls: [], messages: stored });
    expect(cardsOf(view)[0].preliminary).toBeUndefined();
  });

  test('by default a page has a call’s name and state, and no reasoning', async () => {
    const { page, history } = await start({
      tools: [tool('read', () => ({ margin: 0.4 }))],
      script: [reply.call('read', { table: 'costs' }, { thinking: 'Look first.' }), 'Done.'],
    });
    const view = await page.say('Go');
    expect(cardsOf(view)).toMatchObject([{ type: 'tool-read', state: 'output-available', input: null, output: null }]);
    expect(partsOf(view, 'reasoning')).toEqual([]);
    expect(view).toMatchObject({ status: 'ready', posts: 1, toolCalls: [], messages: await history() });
  });

  test('a file that Claude cannot read is said to be the cause', async () => {
    const { page } = await start({ script: () => 'Seen.' });
    const wide = Buffer.from('89504e470d0a1a0a0000000d494844520000232800000010', 'hex').toString('base64');
    const files = [{ type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${wide}` }];
    expect((await page.call('sendMessage', { text: 'Look', files })).error).toBe(
      'An image is too large for the assistant. Send a smaller one.',
    );
  });

  test('uploads reach Claude, and come back in the history', async () => {
    const { page, history, claude } = await start({ script: ['Seen.'] });
    const [image, document] = [png(100), pdf(100)];
    const part = ({ source }) => ({
      type: 'file',
      mediaType: source.media_type,
      url: `data:${source.media_type};base64,${source.data}`,
    });
    const note = part({ source: { media_type: 'text/plain', data: Buffer.from('Café').toString('base64') } });
    const files = [part(image), { ...part(document), filename: 'a.pdf' }, note];
    const view = await page.call('sendMessage', { text: 'Look', files });
    expect(claude.requests[0].body.messages[0].content).toMatchObject([
      image,
      { ...document, title: 'a.pdf' },
      { source: { type: 'text', data: 'Café' } },
      { text: 'Look' },
    ]);
    expect((await history())[0]).toEqual(view.messages[0]);
  });

  test('an edit and a regeneration, which reuse the message’s id, get new replies', async () => {
    const { page, history, claude } = await start({ script: ['Paris', 'Berlin', 'Bonn', 'Rome'] });
    await page.say('France?');
    await page.say('Germany?');
    const again = await page.call('regenerate');
    expect(textsOf(again)).toEqual(['France?', 'Paris', 'Germany?', 'Bonn']);
    const edited = await page.call('sendMessage', { text: 'Italy?', messageId: again.messages[0].id });
    expect(textsOf(edited)).toEqual(['Italy?', 'Rome']);
    expect(claude.requests[3].body.messages).toHaveLength(1);
    expect(edited.messages).toMatchObject(await history());
  });

  test('the text of a reply that is retried is taken back, or marked where it cannot be', async () => {
    const { page, history } = await start({ script: [fault.cut('Half of', { holdMs: 1000 }), 'Whole.'] });
    const view = await page.say('Go');
    const discarded = { text: 'Half of', providerMetadata: { durableClaude: { discarded: true } } };
    expect(partsOf(view, 'text')).toMatchObject([...(version === 6 ? [discarded] : []), { text: 'Whole.' }]);
    expect(partsOf(view, 'text').at(-1).providerMetadata).toBeUndefined();
    expect(textsOf({ messages: await history() })).toEqual(['Go', 'Whole.']);
  });

  test('a closed tab stops nothing, and a reload shows the reply once, whether or not it has ended', async () => {
    const finish = latch();
    const logged = jest.spyOn(console, 'error');
    const { page, open } = await start({
      tools: [tool('work', () => finish.opened)],
      script: [reply.call('work', {}, { text: 'Working.' }), 'Done.'],
    });
    expect(await page.call('resumeStream')).toMatchObject({ status: 'ready', messages: [] });
    void page.say('Go');
    await page.until((view) => cardsOf(view).length > 0);
    expect(textsOf(await page.call('stop'))).toEqual(['Go', 'Working.']);

    const reloaded = await open();
    const resuming = reloaded.call('resumeStream');
    await reloaded.until(({ status }) => status === 'streaming');
    finish.open('ok');
    for (const view of [await resuming, await page.call('resumeStream')]) {
      expect(textsOf(view)).toEqual(['Go', 'Working.|Done.']);
      expect([view.status, ...statesOf(view)]).toEqual(['ready', 'work output-available']);
    }
    expect(logged).not.toHaveBeenCalled();
    logged.mockRestore();
  });

  test('a resume has every step of a long turn', async () => {
    const texts = ['a', 'b', 'c', 'd'].map((letter) => letter.repeat(150_000));
    const finish = latch();
    const { page, chat } = await start({
      fakeWindow: 1_000_000,
      contextWindow: 1_000_000,
      params: { max_tokens: 64_000 },
      tools: [tool('work', ({ last }) => (last ? finish.opened : 'ok'))],
      script: [...texts.map((text, index) => reply.call('work', { last: index === 3 }, { text })), 'Done.'],
    });
    await chat.send('Go');
    await eventually(async () => (await chat.turns())[0].steps[3]?.calls.length);
    const resuming = page.call('resumeStream');
    await page.until((view) => cardsOf(view).length === 4);
    finish.open('ok');
    expect(textsOf(await resuming)[0] === [...texts, 'Done.'].join('|')).toBe(true);
  });

  test('a stop keeps the text so far, marked as stopped', async () => {
    const { page, history, stop } = await start({ script: [fault.silence('Once upon')] });
    const sending = page.say('A story');
    await page.until((view) => textsOf(view)[1] === 'Once upon');
    expect((await stop()).status).toBe(204);
    const view = await sending;
    expect([view.status, statusOf(view), ...textsOf(view)]).toEqual(['ready', 'stopped', 'A story', 'Once upon']);
    expect(view.messages).toMatchObject(await history());
  });

  test('a shutdown breaks the stream, so that the page does not take half a reply for the whole', async () => {
    const shutdown = new AbortController();
    const logged = jest.spyOn(console, 'error').mockImplementation(() => {});
    const { page, chat } = await start({ script: [fault.silence('Once upon')], handler: { signal: shutdown.signal } });
    const sending = page.say('A story');
    await page.until((view) => textsOf(view)[1] === 'Once upon');
    shutdown.abort();
    expect((await sending).status).toBe('error');
    expect((await chat.state()).status).toBe('running');
    logged.mockRestore();
  });

  test('failures and blocks are shown without their own words, and a reload is not an error', async () => {
    const secret = 'db.internal:5432';
    const { page, open, history, chat } = await start({
      tools: [tool('read', () => Promise.reject(new Error(secret)), { retry: { maximumAttempts: 1 } })],
      limits: { maxSteps: 1 },
      onMessage: ({ message }) => {
        if (message === 'Rude') throw new Decline('Please be polite.');
      },
      script: [fault.status(401, { message: secret }), reply.calls(calls('read'))],
    });
    expect(await page.say('Rude')).toMatchObject({ status: 'error', error: 'Please be polite.' });
    const sending = page.say('Go');
    const blocked = await page.until((view) => statusOf(view) === 'blocked');
    await chat.resume();
    const view = await sending;
    const message = 'The assistant reached its limit before it could finish.';
    expect(view).toMatchObject({ status: 'error', error: message });
    expect(cardsOf(view)).toMatchObject([{ state: 'output-error', errorText: 'The call failed.' }]);

    const reloaded = await (await open()).call('resumeStream');
    expect(reloaded.status).toBe('ready');
    expect(reloaded.messages.at(-1).metadata).toMatchObject({
      status: 'failed',
      error: { code: 'step_limit', message },
    });
    expect(JSON.stringify(await chat.turns())).toContain(secret);
    expect(JSON.stringify([blocked, view, reloaded, await history()])).not.toContain(secret);
  });
});
