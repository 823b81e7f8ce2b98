import { inspect } from 'node:util';
import type { LogEntry } from '@temporalio/worker';
import { note } from './output';

/** Temporal adds these to every entry. The workflow id is enough to find them in its UI. */
const BOILERPLATE = new Set([
  'activityId',
  'isLocal',
  'namespace',
  'runId',
  'sdkComponent',
  'taskToken',
  'workflowRunId',
  'workflowType',
]);

/** Prints a log entry as one line. */
export function printLog({ level, message, meta = {} }: LogEntry): void {
  if (message === 'Worker state changed' || message.startsWith('No Nexus services')) return;
  const details = Object.entries(meta)
    .filter(([name, value]) => value !== undefined && !BOILERPLATE.has(name))
    .map(([name, value]) => `${name}=${inspect(value, { breakLength: Infinity, compact: true })}`);
  note([new Date().toISOString(), level, message, ...details].join(' '));
}
