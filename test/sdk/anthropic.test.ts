// One test for each workaround for the Anthropic SDK. A failure here means that the SDK has changed: the header of the
// workaround's file says what to do.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { strictInputListener } from '../../dist/activities/sdk/lenient-tool-input';
import { transformJSONSchema } from '../../dist/activities/sdk/transform-json-schema';
import { hasCredentials } from '../../dist/cli/sdk/credentials-probe';
import { reply, startFakeClaude } from '../../dist/testing/fake-claude';

test('transform-json-schema: it closes objects, and moves what a strict schema cannot have into descriptions', () => {
  const schema = { type: 'object', properties: { count: { type: 'integer', minimum: 1 } }, required: ['count'] };
  expect(transformJSONSchema(schema)).toEqual({
    type: 'object',
    properties: { count: { type: 'integer', description: '{minimum: 1}' } },
    required: ['count'],
    additionalProperties: false,
  });
});

test('credentials-probe: it tells an environment with a key from one without', async () => {
  const empty = mkdtempSync(join(tmpdir(), 'no-profiles-'));
  const env = jest.replaceProperty(process, 'env', {
    ANTHROPIC_CONFIG_DIR: empty,
    ANTHROPIC_BASE_URL: 'http://127.0.0.1:1',
  });
  try {
    expect(await hasCredentials()).toBe(false);
    process.env.ANTHROPIC_API_KEY = 'made-up-key';
    expect(await hasCredentials()).toBe(true);
  } finally {
    env.restore();
    rmSync(empty, { recursive: true });
  }
});

test('lenient-tool-input: the SDK completes JSON that never closed, and keeps the input that our listener puts in', async () => {
  const claude = await startFakeClaude({ script: () => reply.calls([{ name: 'purge', inputJson: '{"keep": [1, 2' }]) });
  const request = { model: 'claude-sonnet-5-6', max_tokens: 10, messages: [{ role: 'user', content: 'Go' }] };
  const inputOf = async (listener) =>
    (await claude.client().beta.messages.stream(request).on('streamEvent', listener).finalMessage()).content[0].input;
  const inputs = await Promise.all([inputOf(() => {}), inputOf(strictInputListener())]).finally(() => claude.close());
  expect(inputs).toEqual([{ keep: [1] }, { INVALID_INPUT: expect.objectContaining({ json: '{"keep": [1, 2' }) }]);
});
