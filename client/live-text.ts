// Merges the text in a running request's heartbeats with the replies that the workflow commits.
import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { ASK_ACTIVITY } from '../protocol/internal/activities';
import type { JournalEvent, LiveReply } from '../protocol/internal/reads';
import type { ReplyText } from '../protocol/messages';
import type { TurnEvent } from '../protocol/public';
import type { Description } from './link';

const CHANNELS = ['thinking', 'text'] as const;
const STARTED_OVER = 'The reply was started again.';

export async function liveReplyOf(client: Client, { raw, workflowId }: Description): Promise<LiveReply | undefined> {
  // A stopped request can linger beside the one that followed it.
  const requests = raw.pendingActivities?.filter(({ activityType }) => activityType?.name === ASK_ACTIVITY) ?? [];
  const activity = requests.sort((a, b) => Number(a.activityId) - Number(b.activityId)).at(-1);
  let payloads: Payload[] = activity?.heartbeatDetails?.payloads ?? [];
  if (payloads.length === 0) return undefined;
  const { namespace, loadedDataConverter } = client.workflow.options;
  const context = {
    type: 'activity',
    namespace,
    workflowId,
    activityId: activity?.activityId ?? undefined,
    isLocal: false,
  } as const;
  for (const codec of loadedDataConverter.payloadCodecs.toReversed()) payloads = await codec.decode(payloads, context);
  return loadedDataConverter.payloadConverter.fromPayload<LiveReply | undefined>(payloads[0] as Payload, context);
}

/** Remembers what a reader has been shown of the current step, so that nothing is shown twice. */
export class LiveText {
  /** The position of the last committed event. */
  seq = 0;
  private shown: ReplyText = { text: '', thinking: '' };
  private source = { seq: 0, attempt: 0, failures: 0 };

  *committed(seq: number, event: JournalEvent): Generator<TurnEvent> {
    this.seq = seq;
    if (event.type !== 'reply') {
      if (event.type === 'retry') this.shown = { text: '', thinking: '' };
      yield event;
      return;
    }
    const { step } = event;
    if (CHANNELS.some((channel) => !event[channel].startsWith(this.shown[channel])))
      yield this.startOver(step, STARTED_OVER);
    for (const type of CHANNELS) {
      const text = event[type].slice(this.shown[type].length);
      if (text !== '') yield { type, step, text };
    }
    this.shown = { text: '', thinking: '' };
  }

  *streamed(live: LiveReply): Generator<TurnEvent> {
    const { seq, attempt, failures, step } = live;
    const before = this.source;
    const sameRequest = seq === before.seq;
    if (seq < this.seq || (sameRequest && (attempt < before.attempt || failures < before.failures))) return;
    this.source = { seq, attempt, failures };

    if (failures > (sameRequest ? before.failures : 0)) yield this.startOver(step, live.reason ?? STARTED_OVER);
    else if ((!sameRequest || attempt > before.attempt) && CHANNELS.some((channel) => this.shown[channel] !== '')) {
      yield this.startOver(step, STARTED_OVER);
    }
    for (const type of CHANNELS) {
      const tail = live[type];
      // A reader who came late has missed the start, and gets the whole text when it is committed.
      const text =
        tail && tail.offset <= this.shown[type].length ? tail.text.slice(this.shown[type].length - tail.offset) : '';
      if (text === '') continue;
      this.shown[type] += text;
      yield { type, step, text };
    }
  }

  private startOver(step: number, reason: string): TurnEvent {
    this.shown = { text: '', thinking: '' };
    return { type: 'retry', step, reason };
  }
}
