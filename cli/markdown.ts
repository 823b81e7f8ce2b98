import { blocksOf, describeContent, type Block, type Message } from '../protocol/messages';

/** All text from people, Claude and tools is fenced, so none of it can become a heading, a link, an image or HTML. */
export function toMarkdown(messages: Message[]): string {
  return messages
    .flatMap(({ role, content }) => [role === 'user' ? '## User' : '## Claude', ...blocksOf(content).map(render)])
    .join('\n\n');
}

function render(block: Block): string {
  switch (block.type) {
    case 'text':
      return fenced(block.text, 'text');
    case 'thinking':
      return `Thinking:\n\n${fenced(block.thinking, 'text')}`;
    case 'tool_use':
      return `Call:\n\n${fenced(JSON.stringify({ id: block.id, name: block.name, input: block.input }, null, 2), 'json')}`;
    case 'tool_result':
      return `${block.is_error ? 'Error' : 'Result'}:\n\n${fenced(`${block.tool_use_id}\n${describeContent(block.content)}`, 'text')}`;
    default:
      return fenced(describeContent([block]), 'text');
  }
}

function fenced(raw: string, language: string): string {
  // Printing drops carriage returns, which could join two runs of backticks.
  const text = raw.replaceAll('\r', '');
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
