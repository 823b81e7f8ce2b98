// How the agents reach the rest of the company.
import { mcpServer } from 'durable-claude';
import { TENANTS, type Context } from './tenants';

export const BACK_OFFICE_URL = process.env.BACK_OFFICE_URL ?? 'http://127.0.0.1:4010';

export interface Entry {
  kind: 'invoice' | 'refund' | 'notice' | 'audit' | 'usage';
  /** The back office keeps one entry for each kind and key, so a repeat after a crash does no harm. */
  key: string;
  data: Record<string, unknown>;
}

function headers({ context }: { context: Context }): Record<string, string> {
  return { authorization: `Bearer ${TENANTS[context.tenant].token}` };
}

/** The token decides whose invoices it lists, so Claude cannot ask for another tenant's. */
export const books = mcpServer({ name: 'books', url: `${BACK_OFFICE_URL}/mcp`, headers });

export async function record(context: Context, entry: Entry): Promise<void> {
  const request = { method: 'POST', headers: headers({ context }), body: JSON.stringify(entry) };
  const { ok, status } = await fetch(`${BACK_OFFICE_URL}/entries`, request);
  if (!ok) throw new Error(`The back office answered ${status}.`);
}
