import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { reply, shareServer } from 'durable-claude/testing';
import { weather } from '../weather/agent';

// #region shared
const startHarness = shareServer(after); // in Jest or Vitest, pass afterAll

for (const city of ['Paris', 'Oslo']) {
  void test(`looks up ${city}`, async () => {
    const script = [reply.call('get_weather', { city }), 'Done.'];
    const { agents } = await startHarness({ agents: [weather], script });
    assert.equal((await agents.run('weather', { message: city })).steps, 2);
  });
}
// #endregion
