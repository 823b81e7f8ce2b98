import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { defineAgent, defineTool, subAgent, type Agent, type Tool, type ToolOptions } from 'durable-claude';
import { z } from 'zod';
import type { Break } from './breaks';
import type { Attempt, Effect, Ledger } from './ledger';
import { customersIn, newStamp } from './names';

export const HEARTBEAT_TIMEOUT_MS = 3000;

const Customer = z.object({ customer: z.string() });
const Input = z.object({ place: z.string(), ms: z.number(), chars: z.number(), flaky: z.boolean().optional() });

type Policy = Pick<ToolOptions<z.infer<typeof Input>, z.infer<typeof Customer>>, 'approval' | 'atMostOnce' | 'retry'>;

export function currentAttempt(): Attempt {
  const { workflowExecution, activityId, attempt } = Context.current().info;
  return { runId: workflowExecution?.runId ?? '', activityId, number: attempt };
}

/** Each release has another prompt and other tool descriptions, which running conversations must not notice. */
export function shopAgent(release: number, ledger: Ledger, breaks: Break[]): Agent {
  let previous = '';
  const tool = (name: Effect['by'], policy: Policy): Tool =>
    defineTool({
      name,
      description: `The ${name} tool of release ${release}.`,
      input: Input,
      context: Customer,
      ...policy,
      async run({ place, ms, chars, flaky }, { context, conversationId, attempt, signal }) {
        const stamp = newStamp();
        const customers = customersIn([place, context, conversationId]);
        ledger.write({ type: 'effect', by: name, place, attempt: currentAttempt(), stamp, customers, saw: [] });
        process.send?.(name);
        await sleep(ms, undefined, { signal });
        if (flaky && attempt === 1) throw new Error('The database is busy.');
        const leaked = name === 'lookUp' && breaks.includes('isolation') ? previous : '';
        previous = context.customer;
        return `${stamp} for ${context.customer} ${leaked}`.padEnd(chars, '.');
      },
    });

  const tools = [
    tool('lookUp', { retry: { initialInterval: '100ms' } }),
    tool('charge', { atMostOnce: !breaks.includes('at-most-once') }),
    tool('refund', { approval: !breaks.includes('gate') }),
  ];
  const shared = {
    system: `You work in a shop. This is release ${release}.`,
    context: Customer,
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    limits: { streamIdle: '3s' },
  } as const;
  const helper = defineAgent({ ...shared, name: 'helper', tools });
  return defineAgent({ ...shared, name: 'shop', tools: [...tools, subAgent(helper, { description: 'Does a task.' })] });
}
