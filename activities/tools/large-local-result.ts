// A large result must go to the workflow in pages, which a local activity cannot send while it runs. So its worker sends
// them once it has ended, and a normal activity waits until they are there. That one needs nothing from the first worker's
// memory, so any worker can run it.
import { setTimeout as sleep } from 'node:timers/promises';
import { Context, log } from '@temporalio/activity';
import type { ToolResult } from '../../protocol/internal/activities';
import type { Parcel } from '../../protocol/pages';
import { NO_ROOM } from '../../protocol/results';
import { backoffMs } from '../runtime/retry';
import { hasUpload, newUploadKey, signalPage, toParcel } from '../runtime/workflow-access';

/** After this long, the worker that had the result counts as lost. */
const LONGEST_WAIT_MS = 30_000;

/** Returns the key to give to `collect`. */
export function sendAfterwards(result: ToolResult, call: string): string {
  const key = newUploadKey();
  toParcel(result, NO_ROOM, { call, key })
    .then(() => signalPage({ key: endOf(key), size: 1, bytes: 1, offset: 0, text: '' }))
    .catch((error: unknown) => log.warn("A local tool's large result could not be sent", { error }));
  return key;
}

/** Gives nothing if the result was lost with its worker, so that the call must run again. */
export async function collect(key: string, signal: AbortSignal): Promise<Parcel<ToolResult> | undefined> {
  const deadline = Context.current().info.scheduledTimestampMs + LONGEST_WAIT_MS;
  for (let polls = 1; !(await hasUpload(endOf(key))); polls++) {
    if (Date.now() > deadline) return undefined;
    await sleep(backoffMs(polls, 50, 1000), undefined, { signal });
  }
  return (await hasUpload(key)) ? { key } : { value: NO_ROOM };
}

/** An empty upload under this key says that no more pages will come. */
function endOf(key: string): string {
  return `${key}-end`;
}
