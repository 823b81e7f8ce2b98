import { randomUUID } from 'node:crypto';
import { UPDATES, type ConversationState, type Decision } from '../protocol/public';
import type { Content, Message } from '../protocol/messages';
import { isOpen, memoOf, positionOf, type ConversationWorkflow } from './conversation-workflow';
import { decide, type DecisionOptions } from './deciding';
import { describeRetry, retriesOf } from './retrying';
import { claimOf, sendMessage, type StartRequest } from './sending';
import { readTranscript } from './transcript';
import { Turn } from './turn';
import { request, type WaitOptions } from './waiting';
import type { Watches } from './watching/watch';

interface SendOptions extends WaitOptions {
  /** If this id was sent before, `send` returns that message's turn and adds nothing. Default: a random id. */
  messageId?: string;
  /** Joins the running turn at its next step, instead of waiting for a turn of its own. */
  steer?: boolean;
}

/** A handle holds no state, so any process can make one. Its calls time out after 30 seconds unless told otherwise. */
export class Conversation<Output = unknown> {
  readonly id: string;

  /** @internal */
  constructor(
    private readonly workflow: ConversationWorkflow,
    private readonly watches: Watches,
    private readonly startRequest?: StartRequest,
  ) {
    this.id = workflow.id;
  }

  /** Resolves once Temporal has stored the message, with or without a worker. Throws `queue_full` if it can tell. */
  send(message: Content, options?: SendOptions): Promise<Turn<Output>> {
    const { messageId = randomUUID(), steer } = options ?? {};
    return request('Temporal to store the message', options, async (deadline) => {
      await sendMessage(this.workflow, deadline, this.startRequest, { messageId, message, steer });
      return this.turn(messageId);
    });
  }

  /** The turn of an earlier message. `state()` gives the latest `turnId`. */
  turn(messageId: string): Turn<Output> {
    return new Turn(this.workflow, this.watches, messageId, claimOf(this.startRequest));
  }

  state(options?: WaitOptions): Promise<ConversationState> {
    return request('a worker', options, async (deadline) => {
      const { workflow } = this;
      const before = await workflow.describe(deadline);
      let retrying = await retriesOf(workflow, deadline, before);
      // A workflow that cannot run, or cannot load its state, answers no query.
      if (retrying.length > 0) deadline.hint = `Temporal is retrying ${retrying.map(describeRetry).join('; ')}`;
      const [state] = (await workflow.read<ConversationState>(deadline, { name: 'state' }, before)) ?? [];
      const description = await workflow.describe(deadline);
      if (positionOf(description) !== positionOf(before)) retrying = await retriesOf(workflow, deadline, description);
      if (state && isOpen(description)) return retrying.length > 0 ? { ...state, retrying } : state;
      // A terminated workflow had no chance to say that it was closed.
      const known = state ?? { agent: memoOf(description)?.agent ?? '', decisions: [], usage: {} };
      return { ...known, status: 'closed', queued: 0, approvals: [], blocked: undefined };
    });
  }

  /** The messages in the form in which they are sent to Claude. */
  transcript(options?: WaitOptions): Promise<Message[]> {
    return request('a worker', { timeout: '5m', ...options }, (deadline) => readTranscript(this.workflow, deadline));
  }

  /** The first decision on a call wins. Repeating it returns that decision, and making the opposite one throws. */
  approve(id: string, options?: DecisionOptions): Promise<Decision> {
    return request('a worker', options, (deadline) => decide(this.workflow, deadline, 'approve', id, options ?? {}));
  }

  /** Claude is told the `reason`. */
  deny(id: string, options?: DecisionOptions): Promise<Decision> {
    return request('a worker', options, (deadline) => decide(this.workflow, deadline, 'deny', id, options ?? {}));
  }

  /** Ends whichever turn is running, so a second call can end the next one. `turn.stop()` names its turn. */
  stop(options?: WaitOptions): Promise<void> {
    // The id is the same for every try, so a stop whose answer was lost cannot reach the next turn.
    const stop = { stopId: randomUUID() };
    return request('Temporal', options, (deadline) => this.workflow.signalIfOpen(deadline, 'stop', stop));
  }

  /** Makes a blocked turn try again now. */
  resume(options?: WaitOptions): Promise<void> {
    return request('Temporal', options, (deadline) => this.workflow.signalIfOpen(deadline, 'resume'));
  }

  /** Adopts the definition that the workers now have, and drops thinking that was signed under the old one. */
  upgrade(options?: WaitOptions): Promise<{ changed: boolean }> {
    return request('a worker', options, (deadline) => this.workflow.update(deadline, UPDATES.upgrade));
  }

  /**
   * Resolves once the conversation takes no new messages. It still answers those already stored; use `stop` to cut a
   * turn short.
   */
  async close(options?: WaitOptions): Promise<void> {
    await request('Temporal', options, (deadline) => this.workflow.signalIfOpen(deadline, 'close'));
    await request('a worker to read the close, which is stored', options, async (deadline) => {
      for (let tries = 0; ; tries++) {
        const description = await this.workflow.describe(deadline);
        if (!isOpen(description) || memoOf(description)?.closing) return;
        await deadline.backOff(tries);
      }
    });
  }
}
