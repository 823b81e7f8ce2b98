import assert from 'node:assert/strict';
import { reply, startHarness } from 'durable-claude/testing';
import { weather } from '../weather/agent';

export async function testWeather(): Promise<void> {
  // #region test
  const { agents, claude, close } = await startHarness({
    agents: [weather],
    script: [reply.call('get_weather', { city: 'Paris' }), 'It is cloudy.'],
  });
  try {
    const { text } = await agents.run('weather', { message: 'How is Paris?' });
    assert.equal(text, 'It is cloudy.');
    assert.match(JSON.stringify(claude.requests[1]?.body.messages), /celsius/);
  } finally {
    await close();
  }
  // #endregion
}
