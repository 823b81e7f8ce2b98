import { randomUUID } from 'node:crypto';
import { UPDATES, type ConversationState, type Decision, type DecisionInput } from '../protocol/public';
import { AgentError } from '../protocol/agent-error';
import type { Content, Message } from '../protocol/messages';
import { isOpen, memoOf, type ConversationWorkflow } from './conversation-workflow';
import { claimOf, sendMessage, type StartRequest } from './sending';
import { Turn } from './turn';
import { REQUEST_TIMEOUT, within, type Deadline, type WaitOptions } from './waiting';

interface SendOptions extends WaitOptions {
  /** If this id was sent before, `send` returns that message's turn and adds nothing. Default: a random id. */
  messageId?: string;
  /** Joins the running turn at its next step, instead of waiting for a turn of its own. */
  steer?: boolean;
}

type DecisionOptions = Omit<DecisionInput, 'id'> & WaitOptions;

/** A handle holds no state, so any process can make one. Its calls time out after 30 seconds unless told otherwise. */
export class Conversation<Output = unknown> {
  readonly id: string;

  /** @internal */
  constructor(
    private readonly workflow: ConversationWorkflow,
    private readonly startRequest?: StartRequest,
  ) {
    this.id = workflow.id;
  }

  /** Resolves once Temporal has stored the message, whether or not a worker is running. */
  send(message: Content, options: SendOptions = {}): Promise<Turn<Output>> {
    const { messageId = randomUUID(), steer } = options;
    return this.request('Temporal to store the message', options, async (deadline) => {
      await sendMessage(this.workflow, deadline, this.startRequest, { messageId, message, steer });
      return this.turn(messageId);
    });
  }

  /** The turn of an earlier message. `state()` gives the latest `turnId`. */
  turn(messageId: string): Turn<Output> {
    return new Turn(this.workflow, messageId, claimOf(this.startRequest));
  }

  state(options?: WaitOptions): Promise<ConversationState> {
    return this.request('a worker', options, async (deadline) => {
      const [state] = (await this.workflow.read<ConversationState>(deadline, { name: 'state' })) ?? [];
      const description = await this.workflow.describe(deadline);
      if (state && isOpen(description)) return state;
      // A terminated workflow had no chance to say that it was closed.
      const known = state ?? { agent: memoOf(description)?.agent ?? '', decisions: [], usage: {} };
      return { ...known, status: 'closed', queued: 0, approvals: [], blocked: undefined };
    });
  }

  /** The messages in the form in which they are sent to Claude. */
  transcript(options?: WaitOptions): Promise<Message[]> {
    return this.request('a worker', { timeout: '5m', ...options }, async (deadline) => {
      return (await this.workflow.read<Message>(deadline, { name: 'transcript', from: 0 })) ?? [];
    });
  }

  /** The first decision on a call wins. Repeating it returns that decision, and making the opposite one throws. */
  approve(id: string, options: DecisionOptions = {}): Promise<Decision> {
    return this.decide(UPDATES.approve, id, options);
  }

  /** Claude is told the `reason`. */
  deny(id: string, options: DecisionOptions = {}): Promise<Decision> {
    return this.decide(UPDATES.deny, id, options);
  }

  /** Ends the running turn, which fails with the code `stopped`. Queued messages are still answered. */
  stop(options?: WaitOptions): Promise<void> {
    return this.signalIfOpen('stop', options);
  }

  /** Makes a blocked turn try again now. */
  resume(options?: WaitOptions): Promise<void> {
    return this.signalIfOpen('resume', options);
  }

  /** Adopts the definition that the workers now have, and drops thinking that was signed under the old one. */
  upgrade(options?: WaitOptions): Promise<{ changed: boolean }> {
    return this.request('a worker', options, (deadline) => this.workflow.update(deadline, UPDATES.upgrade));
  }

  /**
   * Resolves once the conversation takes no new messages. It still answers those already stored; use `stop` to cut a
   * turn short.
   */
  async close(options?: WaitOptions): Promise<void> {
    await this.signalIfOpen('close', options);
    await this.request('a worker to read the close, which is stored', options, async (deadline) => {
      for (;;) {
        const description = await this.workflow.describe(deadline);
        if (!isOpen(description) || memoOf(description)?.closing) return;
        await deadline.sleep(50);
      }
    });
  }

  private decide(name: string, id: string, { by, reason, ...options }: DecisionOptions): Promise<Decision> {
    return this.request('a worker', options, (deadline) =>
      this.workflow.update(deadline, name, { id, by, reason } satisfies DecisionInput),
    );
  }

  private signalIfOpen(name: 'stop' | 'resume' | 'close', options?: WaitOptions): Promise<void> {
    return this.request('Temporal', options, async (deadline) => {
      try {
        await this.workflow.signal(deadline, name);
      } catch (error) {
        if (!(error instanceof AgentError && error.code === 'closed')) throw error;
      }
    });
  }

  private request<T>(
    what: string,
    options: WaitOptions | undefined,
    work: (deadline: Deadline) => Promise<T>,
  ): Promise<T> {
    return within(what, { signal: options?.signal, timeout: options?.timeout ?? REQUEST_TIMEOUT }, work);
  }
}
