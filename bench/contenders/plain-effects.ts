import Anthropic from '@anthropic-ai/sdk';
import { lookUp } from '../task';
import type { Effects } from './plain-loop';
import { REQUEST, TOOL, type Settings } from './settings';

/** With `onText`, replies are streamed. */
export function plainEffects({ claude }: Settings, onText?: (text: string) => void): Effects {
  const anthropic = new Anthropic({ ...claude, maxRetries: 0 });
  const properties = { step: { type: 'number' }, bytes: { type: 'number' } };
  const tools = [{ ...TOOL, input_schema: { type: 'object' as const, properties, required: ['step', 'bytes'] } }];
  return {
    ask(messages) {
      const request = { ...REQUEST, tools, messages };
      return onText
        ? anthropic.messages.stream(request).on('text', onText).finalMessage()
        : anthropic.messages.create(request);
    },
    lookUp: async (input) => lookUp(input),
  };
}
