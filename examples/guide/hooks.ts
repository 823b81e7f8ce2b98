import { Decline, defineAgent, defineTool, ToolError } from 'durable-claude';
import { z } from 'zod';

/** Stands in for your database. */
export const costs = new Map<string, number | undefined>();

const voidInvoice = defineTool({
  name: 'void_invoice',
  description: 'Voids an invoice.',
  input: z.object({ id: z.string() }),
  run: ({ id }) => `Voided ${id}.`,
});

// #region hooks
export const clerk = defineAgent({
  name: 'clerk',
  context: z.object({ role: z.enum(['admin', 'viewer']) }),
  tools: [voidInvoice],
  prices: { 'claude-sonnet-5-6': { input: 3, output: 15 } },
  hookTimeout: '5s', // the user waits for onMessage and onReply
  onMessage({ message }) {
    if (typeof message !== 'string') throw new Decline('Please send text only.');
    return { note: `Today is ${new Date().toDateString()}.` };
  },
  onReply: ({ text }) => ({ text: text.replace(/\d{12}(?=\d{4})/g, '…') }),
  wrapCall({ tool, context }, next) {
    if (tool === 'void_invoice' && context.role !== 'admin') throw new ToolError('Only an admin may do that.');
    return next();
  },
  onTurnEnd: ({ turn }) => costs.set(turn.key, turn.cost),
});
// #endregion
