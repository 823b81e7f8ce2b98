// The Markdown that the Temporal UI shows as a workflow's current details.
import type { Approval, ConversationState } from './protocol';
import { cutText } from './shared/pages';

const EXCERPT_CHARS = 1000;
const SHOWN_APPROVALS = 10;

/** The start of the latest message, and of what Claude has said to it. */
export interface Exchange {
  user: string;
  claude: string;
}

export function renderDetails(state: ConversationState, exchange: Exchange | undefined): string {
  const { status, queued, blocked, approvals, usage, cost } = state;
  const sections = [`**Status:** ${status.replace('_', ' ')}${queued > 0 ? `, ${queued} queued` : ''}`];
  if (blocked) sections.push('**Blocked by**', verbatim(blocked.reason));
  if (approvals.length > 0) {
    sections.push(
      `**Waiting for approval (${approvals.length}).** Decide with the update \`approve\` or \`deny\` and the id.`,
    );
    sections.push(...approvals.slice(0, SHOWN_APPROVALS).map(renderApproval));
  }
  if (exchange) sections.push('**User**', verbatim(exchange.user));
  if (exchange?.claude) sections.push('**Claude**', verbatim(exchange.claude));
  const spending = Object.entries(usage).map(
    ([model, tokens]) =>
      `${model}: ${tokens.input_tokens} in, ${tokens.output_tokens} out, ` +
      `${tokens.cache_read_input_tokens} cache read, ${tokens.cache_creation_input_tokens} cache write`,
  );
  if (cost !== undefined) spending.push(`cost: ${cost.toFixed(4)}`);
  if (spending.length > 0) sections.push('**Usage**', verbatim(spending.join('\n')));
  return sections.join('\n\n');
}

function renderApproval({ id, tool, input }: Approval): string {
  return verbatim(`${JSON.stringify({ id })}\n${tool} ${JSON.stringify(input)}`);
}

/** In a fence longer than any run of backticks inside it, nothing is a link, an image or HTML. */
function verbatim(text: string): string {
  const excerpt = excerptOf(text);
  const fence = '`'.repeat(Math.max(2, ...(excerpt.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}\n${excerpt}\n${fence}`;
}

export function excerptOf(text: string): string {
  return text.length > EXCERPT_CHARS ? `${cutText(text, EXCERPT_CHARS - 1)}…` : text;
}
