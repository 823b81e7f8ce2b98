import type { AgentClient, Approval } from 'durable-claude/client';
import { z } from 'zod';
import { customerOf } from './conversation-id';
import { readJson, sendJson, type Route } from './http';
import { signedIn } from './sessions';
import { database, type Order } from './shop';

const NewDecision = z.object({
  conversationId: z.string().refine(customerOf, 'That is not a support conversation.'),
  approvalId: z.string(),
  verdict: z.enum(['approve', 'deny']),
  reason: z.string().max(500).optional(),
});

const RefundInput = z.object({ orderId: z.string(), reason: z.string() });

interface WaitingRefund extends z.infer<typeof RefundInput>, Pick<Approval, 'expiresAt'> {
  conversationId: string;
  approvalId: string;
  customerId: string;
  /** From the database, so that staff need not take Claude's word. Absent unless it is the customer's. */
  order?: Order;
}

export function staffRoutes(agents: AgentClient): Route[] {
  return [
    {
      method: 'GET',
      path: /^\/api\/refunds$/,
      async handle(request, response) {
        signedIn(request, 'staff');
        const waiting = await agents.list({ agent: 'support', status: 'needs_approval' });
        const refunds = await Promise.all(waiting.map(({ id }) => refundsIn(agents, id)));
        sendJson(response, 200, refunds.flat());
      },
    },
    {
      method: 'POST',
      path: /^\/api\/decisions$/,
      async handle(request, response) {
        // #region decide
        const by = signedIn(request, 'staff');
        const { conversationId, approvalId, verdict, reason } = await readJson(request, NewDecision);
        const decision = await agents.get(conversationId)[verdict](approvalId, { by, reason });
        // #endregion
        sendJson(response, 200, decision);
      },
    },
  ];
}

async function refundsIn(agents: AgentClient, conversationId: string): Promise<WaitingRefund[]> {
  const customerId = customerOf(conversationId);
  if (customerId === undefined) return [];
  const { approvals } = await agents.get(conversationId).state();
  return Promise.all(
    approvals.map(async ({ id, input, expiresAt }) => {
      const { orderId, reason } = RefundInput.parse(input);
      const order = await database.findOrder(customerId, orderId);
      return { conversationId, approvalId: id, customerId, orderId, reason, order, expiresAt };
    }),
  );
}
