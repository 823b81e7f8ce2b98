import { followStream, streamKey, type Channel } from '../../protocol/channel';
import { decodeEntry } from '../../protocol/sdk/entry-codec';
import type { ConversationWorkflow } from '../conversation-workflow';
import { contextOf, type PendingActivity } from '../sdk/raw-heartbeat-details';
import type { Deadline } from '../waiting';

interface Source {
  workflow: ConversationWorkflow;
  runId: string;
  activity: PendingActivity;
}

/** Gives `receive` the values that an activity puts on the channel, until the deadline ends. */
export function followActivity<T>(
  channel: Channel,
  { workflow: { client, id }, runId, activity }: Source,
  deadline: Deadline,
  receive: (value: T) => unknown,
): Promise<void> {
  const { namespace, loadedDataConverter } = client.options;
  const key = streamKey({ namespace, workflowId: id, runId }, activity.activityId ?? '');
  return followStream(channel, key, { signal: deadline.signal, pause: () => deadline.sleep(1000) }, async (entry) =>
    receive(await decodeEntry<T>(loadedDataConverter, entry, contextOf(client, id, activity))),
  );
}
