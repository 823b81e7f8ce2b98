// The Markdown that the Temporal UI shows as a workflow's current details.
import type { Approval, ConversationState, Decision, Waiting } from '../../protocol/public';
import type { State } from '../engine';
import { EXCERPT_CHARS, excerptOf } from '../engine/turn/exchange';

const SHOWN_APPROVALS = 10;
/** The UI clips long lines in a code block. In a window 1,280 pixels wide it has room for 56 characters. */
const LINE = /.{1,56}$|.{1,55} |.{56}/gmu;
const HOW_TO_RESOLVE =
  'Send the update `resolve` with `{"id":"…","value":…}`, or `reject` with `{"id":"…","message":"…"}`';

export function renderDetails(state: ConversationState, exchange: State['exchange']): string {
  const { status, queued, blocked, approvals, waiting, decisions } = state;
  const decision = decisions.at(-1);
  return [
    `**Status:** ${status.replace('_', ' ')}${queued > 0 ? `, ${queued} queued` : ''}`,
    ...section('Blocked by', blocked?.reason),
    ...approvals.slice(0, SHOWN_APPROVALS).flatMap(renderApproval),
    ...(approvals.length > SHOWN_APPROVALS ? [`The query \`state\` has all ${approvals.length} waiting calls.`] : []),
    ...section('Waiting for', waiting.map(describeWaiting).join('\n')),
    ...(waiting.some(({ kind }) => kind === 'external') ? [HOW_TO_RESOLVE] : []),
    ...section('User', exchange?.user),
    ...section('Claude', exchange?.claude),
    ...section('Latest decision', decision && describeDecision(decision)),
    ...section('Usage', describeUsage(state)),
  ].join('\n\n');
}

function section(title: string, text: string | undefined): string[] {
  return text ? [`**${title}**`, verbatim(text)] : [];
}

function renderApproval({ id, tool, input, expiresAt }: Approval): string[] {
  const compact = JSON.stringify(input ?? null);
  const call = `${tool} ${compact.length > EXCERPT_CHARS ? compact : JSON.stringify(input ?? null, null, 2)}`;
  const until = expiresAt ? ` until ${expiresAt.slice(0, 16).replace('T', ' ')} UTC` : '';
  const cut = call.length > EXCERPT_CHARS ? '**The input is cut here:** the query `state` has all of it. ' : '';
  return [
    `**Waiting for approval**${until}`,
    verbatim(call),
    `${cut}Send the update \`approve\` or \`deny\` with \`${JSON.stringify({ id })}\``,
  ];
}

function describeWaiting({ id, tool, expiresAt }: Waiting): string {
  return `${tool} ${id}${expiresAt ? `\n  until ${expiresAt}` : ''}`;
}

function describeDecision({ tool, verdict, by, reason }: Decision): string {
  return `${tool} ${verdict}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
}

function describeUsage({ usage, cost }: ConversationState): string {
  const lines = Object.entries(usage).map(
    ([model, tokens]) =>
      `${model}: ${tokens.input_tokens} tokens in, ${tokens.output_tokens} out\n` +
      `  cache: ${tokens.cache_read_input_tokens} read, ${tokens.cache_creation_input_tokens} written`,
  );
  return [...lines, ...(cost === undefined ? [] : [`cost: ${cost.toFixed(4)}`])].join('\n');
}

/** Puts untrusted text in a code fence that it cannot close, so that none of it becomes a link, an image or HTML. */
function verbatim(text: string): string {
  const wrapped = excerptOf(text)
    .split('\n')
    .flatMap((line) => line.match(LINE) ?? [''])
    .join('\n');
  const fence = '`'.repeat(Math.max(2, ...(wrapped.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}\n${wrapped}\n${fence}`;
}
