import { defineAgent, defineTool } from 'durable-claude';
import { z } from 'zod';
import { payments } from './waiting';

// #region agent
const refund = defineTool({
  name: 'refund',
  description: 'Refunds an order.',
  input: z.object({ orderId: z.string(), cents: z.int() }),
  approval: { timeout: '7 days' }, // waits for a person, through any number of restarts
  run: (input, { idempotencyKey }) => payments.refund({ ...input, idempotencyKey }),
});

export const support = defineAgent({ name: 'support', system: 'You help our customers.', tools: [refund] });
// #endregion
