import { defineTool, wakeUp, workflowTool } from 'durable-claude';
import { z } from 'zod';

const base = { name: 't', input: z.object({}) };
const external = (options) => () => defineTool({ ...base, external: true, ...options });
const workflow = (options) => () => workflowTool({ ...base, workflowType: 'w', ...options });

test.each([
  ['external must be true or', external({ external: 'yes' })],
  ['run must be a function', external({ external: false })],
  ['timeOut', external({ external: { timeOut: '1 day' } })],
  ['external.timeout must be a positive duration', external({ external: { timeout: 'soon' } })],
  ['external.result', external({ external: { result: { type: 'string' } } })],
  ['external.background', external({ external: { background: 'yes' } })],
  ['local cannot go with external', external({ local: true })],
  ['max must be a positive duration', () => wakeUp(undefined)],
  ['maxInARow', () => wakeUp({ max: '1 day', maxInARow: 0 })],
  ["workflowType must be a workflow's name", workflow({ workflowType: () => undefined })],
  ['taskQueue must be', workflow({ taskQueue: 7 })],
  ['args', workflow({ args: [] })],
  ['run cannot go with a workflow', workflow({ run: () => undefined })],
  ['retry cannot go with a workflow', workflow({ retry: {} })],
])('a tool that waits is refused at start-up: %s', (message, define) => {
  expect(define).toThrow(message);
});
