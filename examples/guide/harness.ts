import assert from 'node:assert/strict';
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, wakeUp } from 'durable-claude';
import { reply, startHarness } from 'durable-claude/testing';
import { z } from 'zod';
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

export async function testReminder(address?: string): Promise<void> {
  const reminder = defineAgent({ name: 'reminder', tools: [wakeUp({ max: '30 days' })] });
  const { agents, claude, advance, close } = await startHarness({ agents: [reminder], address });
  try {
    // #region time
    claude.play([reply.call('wake_up', { after: '3 days', note: 'The rent' }), 'I will.', 'The rent is due.']);
    const chat = agents.conversation('reminder', { id: 'rent' });
    await chat.send('Remind me of the rent in three days.');

    await advance('2 days');
    assert.equal((await chat.state()).status, 'waiting');
    await advance('1 day');
    assert.match(JSON.stringify(await chat.transcript()), /The rent is due/);
    // #endregion
  } finally {
    await close();
  }
}

export async function testKeys(address?: string): Promise<void> {
  const Tenant = z.object({ tenant: z.string() });
  const greeter = defineAgent({ name: 'greeter', context: Tenant });
  // #region keys
  const { agents, claude, close } = await startHarness({
    agents: [greeter],
    anthropic: ({ context }) => new Anthropic({ apiKey: `key-of-${Tenant.parse(context).tenant}` }),
    script: ['Hello.'],
    address,
  });
  try {
    await agents.run('greeter', { message: 'Hi', context: { tenant: 'acme' } });
    assert.equal(claude.requests[0]?.apiKey, 'key-of-acme');
  } finally {
    await close();
  }
  // #endregion
}
