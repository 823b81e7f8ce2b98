import { TemporalProvider } from '@temporalio/vercel-ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';
import type { Effects } from '../contenders/plain-loop';
import { REQUEST, RETRY, TOOL, type WorkflowInput } from '../contenders/settings';

/** The plugin sends no heartbeats, so only the limit on a whole request can show that a worker is lost. */
export async function vercel({ prompt, steps, timeoutMs = 600_000 }: WorkflowInput): Promise<string> {
  const options = { startToCloseTimeout: timeoutMs, retry: RETRY };
  const activities = proxyActivities<Effects>(options);
  const lookUp = tool({
    description: TOOL.description,
    inputSchema: z.object({ step: z.number(), bytes: z.number() }),
    execute: (input) => activities.lookUp(input),
  });
  const { text } = await generateText({
    model: new TemporalProvider({ default: options }).languageModel(REQUEST.model),
    maxOutputTokens: REQUEST.max_tokens,
    prompt,
    tools: { [TOOL.name]: lookUp },
    stopWhen: stepCountIs(steps + 1),
  });
  return text;
}
