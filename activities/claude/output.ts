// Checks a final reply against the agent's `output` schema.
import { parse, type Schema } from '../../agent/schema';
import type { Reply } from '../../protocol/internal/activities';
import { textOf, type Block } from '../../protocol/messages';
import { describeError } from '../runtime/retry';
import { logIfThrown } from '../runtime/withheld';
import { runUserCode } from '../tools/user-code';
import { parseExactly } from './exact-json';

/** Claude may write JSON before it uses a server tool too. Only the text after the last other block is its answer. */
export async function readOutput(schema: Schema, content: Block[]): Promise<Pick<Reply, 'output' | 'text'>> {
  const lastText = content.findLastIndex((block) => block.type === 'text');
  const passage = content.slice(0, lastText + 1);
  const texts = [passage.slice(-1), passage.slice(passage.findLastIndex((block) => block.type !== 'text') + 1)].map(
    textOf,
  );
  // A gateway may split one answer over several blocks.
  const answer = texts.find((text) => 'value' in parseExactly(text)) ?? (texts[1] as string);
  const json = parseExactly(answer);
  const parsed = 'error' in json ? json : await runUserCode('The output schema', () => parse(schema, json.value));
  logIfThrown(parsed);
  const output = 'error' in parsed ? { error: describeError(parsed.error) } : parsed;
  return answer === textOf(content) ? { output } : { output, text: answer };
}
