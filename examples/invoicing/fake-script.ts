// Stands in for Claude. It knows the story's sentences, and takes every fact from a tool's result.
import type { BetaContentBlockParam } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { fault, reply, type FakeRequest } from 'durable-claude/testing';

type Answer = ReturnType<typeof reply.text>;

export function fakeScript({ model, messages }: FakeRequest): Answer {
  const blocks = messages.flatMap(({ role, content }) => (role === 'user' ? blocksOf(content) : []));
  const start = blocks.findLastIndex((block) => block.type === 'text' && !block.text.startsWith('Today is'));
  const said = textOf(blocks[start]);
  const results = blocks.slice(start).filter((block) => block.type === 'tool_result');
  if (said.startsWith('Which') && !model.includes('haiku')) return fault.status(529);
  const call = callsFor(said, results.map(textOf))[results.length];
  if (call && !results.some((result) => result.is_error)) return reply.call(...call);
  return reply.text(results.length > 0 ? textOf(results.at(-1)) : `News: ${said}`);
}

function callsFor(said: string, [first]: string[]): [tool: string, input: unknown][] {
  const [verb, noun, , , invoice] = said.replace(/\.$/, '').split(' ');
  switch (verb) {
    case 'Which':
      return [['books__list_invoices', {}]];
    case 'Refund':
      return [['refund', { invoice, euros: Number(noun) }]];
    case 'Bill':
      return [
        ['ask_user', { question: 'How many euros?' }],
        ['send_invoice', { customer: noun, euros: Number(first) }],
      ];
    case 'Audit':
      return [['auditor', { task: 'Check A-1.' }]];
    case 'Check':
      return [['ask_user', { question: `Was ${noun} a deposit?` }]];
    case 'Close':
      return [['close_month', { month: noun }]];
    case 'Chase':
      return [
        ['hand_off_to_collections', {}],
        ['wake_up', { after: '7 days', note: `See whether ${noun} has paid.` }],
      ];
    default:
      return [];
  }
}

function blocksOf(content: string | BetaContentBlockParam[]): BetaContentBlockParam[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

function textOf(block: BetaContentBlockParam | undefined): string {
  if (block?.type === 'text') return block.text;
  if (block?.type !== 'tool_result') return '';
  return blocksOf((block.content ?? '') as string | BetaContentBlockParam[])
    .map(textOf)
    .join(' ');
}
