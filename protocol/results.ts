import type { Failed, ToolResult } from './internal/activities';
import { formatBytes, MAX_MESSAGE_BYTES } from './limits';
import { cutText } from './pages';
import type { FailureCode } from './public';

export function failed(code: FailureCode, message: string): Failed {
  return { type: 'failed', problem: { code, message } };
}

export function errorResult(text: string): ToolResult {
  return { type: 'result', content: text.toWellFormed(), isError: true };
}

export const NO_ROOM = errorResult(
  `The tool ran, but its result is not shown: the results of one step can be ${formatBytes(MAX_MESSAGE_BYTES)} in all. Ask for less at a time.`,
);

export function cutResultText(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${cutText(text, maxChars)}\n\n${cutNotice(maxChars, text.length)}`;
}

export function cutNotice(shown: number, total: number): string {
  return `[Truncated: the result was cut to its first ${shown} of ${total} characters. Ask for less to see the rest.]`;
}
