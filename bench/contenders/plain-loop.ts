// The usual hand-written tool loop. The textbook workflow and DBOS each make its calls durable.
import type { Message, MessageParam, ToolResultBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { LookUp } from '../task';

export interface Effects {
  ask(messages: MessageParam[]): Promise<Message>;
  lookUp(input: LookUp): Promise<string>;
}

export async function plainLoop(prompt: string, effects: Effects): Promise<string> {
  const messages: MessageParam[] = [{ role: 'user', content: prompt }];
  for (;;) {
    const { content } = await effects.ask(messages);
    const results: ToolResultBlockParam[] = [];
    for (const { id, input } of content.filter((block) => block.type === 'tool_use')) {
      results.push({ type: 'tool_result', tool_use_id: id, content: await effects.lookUp(input as LookUp) });
    }
    if (results.length === 0) return content.map((block) => (block.type === 'text' ? block.text : '')).join('');
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
}
