import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk';
import { defineAgent } from 'durable-claude';
import type { ClaudeClient } from 'durable-claude/worker';

export const anthropic = new AnthropicBedrock({ awsRegion: 'us-east-1' }) satisfies ClaudeClient;

export const assistant = defineAgent({
  name: 'assistant',
  model: 'global.anthropic.claude-sonnet-5-6',
});
