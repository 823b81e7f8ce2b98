// The application's side: what its chat page, its staff page and its webhook do, for two tenants over a month.
import { AgentError, type AgentClient, type Conversation, type Turn } from 'durable-claude/client';
import type { assistant } from './agents';
import type { Entry } from './back-office';
import type { Context } from './tenants';

export interface App {
  agents: AgentClient;
  print(this: void, line: string): void;
}

function chatOf({ agents }: App, context: Context): Conversation {
  return agents.conversation<typeof assistant>('assistant', { id: `invoicing-${context.tenant}`, context });
}

export async function firstDay(app: App): Promise<void> {
  const acme = chatOf(app, { tenant: 'acme', plan: 'pro' });
  await say(app, acme, 'Which invoices are open?');
  await say(app, acme, 'Charge the card 4242 4242 4242 4242.');
  await say(app, acme, 'Refund 5000 euros of A-1.');
  await say(app, acme, 'Refund 900 euros of A-1.', { approveAs: { invoice: 'A-1', euros: 90 } });
  await say(app, acme, 'Bill Initech.', { answer: '1200' });

  const globex = chatOf(app, { tenant: 'globex', plan: 'basic' });
  await say(app, globex, 'Which invoices are open?');
  await say(app, globex, 'Refund 50 euros of G-1.');
  await say(app, globex, 'Bill Hooli.', { answer: '300' });
}

/** The bank's webhook. It needs no worker, and the bank may send it twice. */
export async function invoicePaid({ agents, print }: App, { key, data }: Entry): Promise<void> {
  const { status } = await agents.get(String(data.conversationId)).resolve(key, { paidEuros: data.euros });
  print(`\nThe bank reports a payment, which is ${status}.`);
}

export async function restOfMonth(app: App, invoices: Entry[], advance: (ms: number) => Promise<void>): Promise<void> {
  const DAY = 24 * 3600_000;
  const acme = chatOf(app, { tenant: 'acme', plan: 'pro' });
  await say(app, acme, 'Audit the books.', { answer: 'Yes, A-1 was a deposit.' });
  await say(app, acme, 'Close May.');

  app.print('\n30 days pass.');
  await advance(30 * DAY);
  // The outcome of a call in the background starts a turn, whose id is the call's key.
  for (const { key, data } of invoices) await show(app, app.agents.get(String(data.conversationId)).turn(key));

  app.print('\nGlobex buys the pro plan.');
  const context: Context = { tenant: 'globex', plan: 'pro' };
  const globex = chatOf(app, context);
  // Until then the conversation has its old context, which this handle does not fit.
  await app.agents.get(globex.id).upgrade({ context });
  await say(app, globex, 'Chase Hooli.');
  const { waiting } = await globex.state();
  app.print('\n7 days pass.');
  await advance(7 * DAY);
  for (const { id } of waiting) await show(app, globex.turn(id));

  await globex.upgrade({ agent: 'assistant' });
  await say(app, globex, 'Refund 50 euros of G-1.', { approveAs: { invoice: 'G-1', euros: 50 } });
}

/** What the people in the story do if the turn asks them. */
interface People {
  answer?: string;
  approveAs?: unknown;
}

async function say(app: App, chat: Conversation, message: string, people?: People): Promise<void> {
  app.print(`\n${chat.id}> ${message}`);
  await show(app, await chat.send(message), people);
}

async function show({ agents, print }: App, turn: Turn, { answer, approveAs }: People = {}): Promise<void> {
  const chat = agents.get(turn.conversationId);
  for await (const event of turn.events({ subAgents: true })) {
    if (event.type === 'call') print(`  call ${event.tool} ${JSON.stringify(event.input)}`);
    if (event.type === 'progress') print(`  progress ${JSON.stringify(event.data)}`);
    if (event.type === 'fallback') print(`  falling back to ${event.to}`);
    if (event.type === 'hand_off') print(`  handed off to ${event.to}`);
    if (event.type === 'approval') await chat.approve(event.id, { by: 'finance', input: approveAs });
    if (event.type === 'waiting' && event.tool === 'ask_user') await chat.resolve(event.id, answer);
  }
  try {
    print(`${chat.id}: ${(await turn.result()).text}`);
  } catch (error) {
    if (!(error instanceof AgentError && error.code === 'declined')) throw error;
    print(`  declined: ${error.message}`);
  }
}
