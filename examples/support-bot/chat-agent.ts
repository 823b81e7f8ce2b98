// The agent behind the page. An approval holds up its turn, and every message behind it. So here
// a refund waits in the background, and the customer can go on asking.
import { defineAgent, defineTool, ToolError } from 'durable-claude';
import { z } from 'zod';
import { Customer, lookups, ownOrder, payRefund, system } from './agent';
import { database, staffChannel } from './shop';

const Request = z.object({ orderId: z.string(), reason: z.string().describe("In the customer's words") });

// A withdrawal is a verdict too, so that Temporal decides whether it or an approval came first.
const Verdict = z.object({
  verdict: z.enum(['approved', 'denied', 'withdrawn']),
  by: z.string(),
  note: z.string().optional(),
});
export type Verdict = z.infer<typeof Verdict>;

const requestRefund = defineTool({
  name: 'requestRefund',
  description: 'Call this when the customer asks for a refund of a whole order. Staff decide later.',
  input: Request,
  context: Customer,
  external: { result: Verdict, timeout: '7 days', background: true },
  run: async ({ orderId, reason }, { context: { customerId }, callId: id, conversationId, idempotencyKey }) => {
    const { status, totalCents: cents } = await ownOrder(customerId, orderId);
    if (status === 'refunded') throw new ToolError(`Order ${orderId} was already refunded, so nothing more was paid.`);
    const request = { id, conversationId, idempotencyKey, customerId, orderId, cents, reason };
    await database.insertRequestOnce({ ...request, status: 'waiting' });
    await staffChannel.post(`${customerId} asks for a refund of ${orderId}`);
  },
});

export const supportChat = defineAgent({
  name: 'support-chat',
  system,
  context: Customer,
  tools: [...lookups, requestRefund],
  limits: { maxSteps: 20 },
  // This runs on a worker once the verdict is stored, and outside any turn, so neither a crash nor Stop cuts it short.
  async wrapCall({ tool, input, context, callId, idempotencyKey }, next) {
    if (tool !== requestRefund.name) return next();
    const { verdict, by, note } = (await next().catch(recording(callId, 'lapsed'))) as Verdict;
    const { orderId } = Request.parse(input);
    await database.updateRequest(callId, verdict, by, note);
    if (verdict !== 'approved') return { orderId, verdict, note };
    const refund = await payRefund(context.customerId, orderId, idempotencyKey).catch(recording(callId, 'duplicate'));
    await database.updateRequest(callId, 'paid');
    return refund;
  },
});

/** For `catch`. A `ToolError` is final, so it ends the request. Any other error is retried. */
function recording(id: string, status: 'lapsed' | 'duplicate'): (error: unknown) => Promise<never> {
  return async (error) => {
    if (error instanceof ToolError) await database.updateRequest(id, status);
    throw error;
  };
}
