import Anthropic from '@anthropic-ai/sdk';
import { lookUp } from '../task';
import type { Effects } from './plain-loop';
import { REQUEST, TOOL, type Settings } from './settings';

export function plainEffects({ claude }: Settings): Effects {
  const anthropic = new Anthropic({ ...claude, maxRetries: 0 });
  const properties = { step: { type: 'number' }, bytes: { type: 'number' } };
  const tools = [{ ...TOOL, input_schema: { type: 'object' as const, properties, required: ['step', 'bytes'] } }];
  return {
    ask: (messages) => anthropic.messages.create({ ...REQUEST, tools, messages }),
    lookUp: async (input) => lookUp(input),
  };
}
