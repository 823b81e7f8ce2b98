import type Anthropic from '@anthropic-ai/sdk';
import { defineAgent, defineTool } from 'durable-claude';
import type { AgentClient, Message } from 'durable-claude/client';

const model = 'claude-sonnet-5-6';
const countWordsTool: Anthropic.Tool = {
  name: 'count_words',
  description: 'Counts the words in a text.',
  input_schema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
};

function countWords(input: unknown): string {
  return String((input as { text: string }).text.split(/\s+/).length);
}

export async function byHand(anthropic: Anthropic, messages: Anthropic.MessageParam[]): Promise<void> {
  // #region before
  for (;;) {
    const reply = await anthropic.messages.create({ model, max_tokens: 4096, tools: [countWordsTool], messages });
    messages.push({ role: 'assistant', content: reply.content });
    if (reply.stop_reason !== 'tool_use') break;
    const calls = reply.content.filter((block) => block.type === 'tool_use');
    messages.push({
      role: 'user',
      content: calls.map(({ id, input }) => ({ type: 'tool_result', tool_use_id: id, content: countWords(input) })),
    });
  }
  // #endregion
}

// #region after
export const counter = defineAgent({
  name: 'counter',
  model,
  params: { max_tokens: 4096 },
  tools: [defineTool({ ...countWordsTool, run: countWords })],
});

export async function goOn(agents: AgentClient, messages: Message[], message: string): Promise<string> {
  return (await agents.run('counter', { messages, message })).text;
}
// #endregion
