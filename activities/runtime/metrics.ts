import { metricMeter } from '@temporalio/activity';
import type { Usage } from '../../protocol/usage';

const TOKEN_KINDS = [
  'input_tokens',
  'output_tokens',
  'cache_creation_input_tokens',
  'cache_read_input_tokens',
] as const;

export function countStep(agent: string, stopReason: string | null): void {
  metricMeter
    .createCounter('claude_agent_steps', undefined, 'Replies from Claude')
    .add(1, { agent, stop_reason: stopReason ?? 'none' });
}

export function countUsage(agent: string, usage: Usage): void {
  const counter = metricMeter.createCounter('claude_agent_tokens', undefined, 'Tokens used');
  for (const [model, tokens] of Object.entries(usage)) {
    for (const kind of TOKEN_KINDS) counter.add(tokens[kind], { agent, model, kind });
  }
}

export function countClaudeFailure(model: string, kind: string): void {
  metricMeter
    .createCounter('claude_agent_request_failures', undefined, 'Claude requests that got no reply')
    .add(1, { model, kind });
}

export function countToolAttempt(
  agent: string,
  tool: string,
  outcome: 'ok' | 'error' | 'retry',
  durationMs: number,
): void {
  const tags = { agent, tool, outcome };
  metricMeter.createCounter('claude_agent_tool_attempts', undefined, 'Attempts at tool calls').add(1, tags);
  metricMeter
    .createHistogram('claude_agent_tool_duration', 'int', 'ms', 'Time in a tool')
    .record(Math.round(durationMs), tags);
}
