import { defineTool, workflowTool } from 'durable-claude';
import { z } from 'zod';
import { record } from './back-office';
import { Context } from './tenants';

export const JOBS_QUEUE = 'invoicing-jobs';
export const Refund = z.object({ invoice: z.string(), euros: z.number().positive() });

/** With no `run`, the call is a question that the user's page answers. */
export const askUser = defineTool({
  name: 'ask_user',
  description: 'Asks the user for a fact that is missing.',
  input: z.object({ question: z.string() }),
  external: { result: z.string().min(1), timeout: '1 day' },
});

/** The chat goes on meanwhile. The bank's webhook quotes the key, and the payment starts a turn. */
export const sendInvoice = defineTool({
  name: 'send_invoice',
  description: 'Sends an invoice. The result comes when the customer has paid.',
  input: z.object({ customer: z.string(), euros: z.number().positive() }),
  context: Context,
  external: { result: z.object({ paidEuros: z.number() }), timeout: '30 days', background: true },
  async run(invoice, { context, idempotencyKey, conversationId }) {
    await record(context, { kind: 'invoice', key: idempotencyKey, data: { ...invoice, conversationId } });
  },
});

export const refund = defineTool({
  name: 'refund',
  description: 'Pays back some or all of an invoice.',
  input: Refund,
  context: Context,
  approval: { timeout: '3 days' },
  async run(input, { context, idempotencyKey, progress }) {
    progress({ stage: 'Asking the bank' });
    await record(context, { kind: 'refund', key: idempotencyKey, data: input });
    return `Refunded ${input.euros} euros.`;
  },
});

export const closeMonth = workflowTool({
  name: 'close_month',
  description: "Closes a month's books.",
  input: z.object({ month: z.string() }),
  context: Context,
  workflowType: 'closeMonth',
  taskQueue: JOBS_QUEUE,
  args: ({ month }, { context }) => [context.tenant, month],
  timeout: '1 hour',
});
