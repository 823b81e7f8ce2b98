// What Temporal has recorded of a conversation.
import { historiesOf } from '.';

/** Every string in a value, and its bytes read as text. */
export function textsIn(value) {
  if (typeof value === 'string') return [value];
  if (ArrayBuffer.isView(value)) return [Buffer.from(value as Uint8Array).toString('latin1')];
  return typeof value === 'object' && value !== null ? Object.entries(value).flat().flatMap(textsIn) : [];
}

/** The text of every run's history, and of the pending activities with their heartbeats. */
export async function recordedText(client, id) {
  const { raw } = await client.workflow.getHandle(id).describe();
  return textsIn([raw, await historiesOf(client, id)]).join('\n');
}

/** The names of the activities that were scheduled, without `claudeAgent.`. */
export async function activitiesOf(client, id) {
  return (await historiesOf(client, id))
    .flatMap(({ events }) => events)
    .flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name.split('.')[1] ?? []);
}
