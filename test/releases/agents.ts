// The agents of a deploy. Each release loads this file with its own library, and 0.1.0 lacks what the last three need.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool, handOff, subAgent } from 'durable-claude';
import { z } from 'zod';

const IS_FIRST_RELEASE = handOff === undefined;

/** Every effect is a line in `ledger`. An old worker never finishes the tool `slow`. */
export function agentsFor({ ledger, release }) {
  const note = (what, key) => appendFileSync(ledger, `${JSON.stringify({ what, key, release })}\n`);
  const tool = (name, options = {}) =>
    defineTool({
      name,
      description: name,
      input: z.object({}),
      async run(_input, { idempotencyKey, signal }) {
        note(name, idempotencyKey);
        if (name === 'slow' && release !== 'current') await sleep(600_000, undefined, { signal });
        return `${name} is done`;
      },
      ...options,
    });
  const tools = [tool('quick'), tool('slow'), tool('pay', { approval: true })];
  const helper = defineAgent({ name: 'helper', tools });
  const plain = defineAgent({ name: 'plain', tools: [...tools, subAgent(helper, { description: 'Helps.' })] });
  if (IS_FIRST_RELEASE) return [plain];
  return [
    plain,
    defineAgent({ name: 'batched', tools, batch: true }),
    defineAgent({ name: 'waiting', tools: [tool('ship', { external: { result: z.string(), background: true } })] }),
    defineAgent({
      name: 'guarded',
      tools,
      onReply: ({ text }) => (text ? { text: text.toUpperCase() } : undefined),
      wrapCall: async (_call, next) => `${String(await next())}, and checked`,
      onTurnEnd: ({ turn, conversationId }) => note(`ended ${conversationId} ${turn.number}`, turn.key),
    }),
  ];
}
