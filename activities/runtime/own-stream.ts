import { Context } from '@temporalio/activity';
import { streamKey } from '../../protocol/channel';
import { encodeEntry } from '../../protocol/sdk/entry-codec';
import { activityClient } from '../sdk/context-client';
import { activityContext } from '../sdk/heartbeat-throttle';
import { currentRun } from './stop-hints';
import type { WorkerState } from './worker-state';

/** A channel that takes this long counts as down. */
export const CHANNEL_PATIENCE_MS = 1000;

/** Adds a value to this activity's stream on the channel, through the user's codecs. Returns the entry's size. */
export async function appendToOwnStream({ channel }: WorkerState, value: unknown): Promise<number> {
  const entry = await encodeEntry(activityClient().options.loadedDataConverter, value, activityContext());
  await channel?.append(streamKey(currentRun(), Context.current().info.activityId), entry);
  return entry.length;
}
