import { WorkflowFailedError } from '@temporalio/client';
import { AgentError, fromFailure } from '../protocol/agent-error';
import { checkMessageId } from '../protocol/input-checks';
import type { TurnLine } from '../protocol/internal/reads';
import type { Claim } from '../protocol/internal/signals';
import { FIRST_TURN, type TurnEvent, type TurnResult } from '../protocol/public';
import { isOpen, memoOf, positionOf, type Description, type ConversationWorkflow } from './conversation-workflow';
import { liveReplyOf, LiveText } from './live-text';
import { Deadline, request, within, type WaitOptions } from './waiting';

export type ResultOf<Output> = TurnResult<Output> & { output: Output };

type LastLine = Exclude<TurnLine, { type: 'turn' | 'event' }>;

const LIVE_POLL_MS = 75;
/** When the caller waits only for the result, the time between polls grows to this. */
const SLOWEST_POLL_MS = 500;

/** One message's answer. Readers only describe and query the workflow, so any number of them add no history. */
export class Turn<Output = unknown> {
  readonly conversationId: string;

  /** @internal */
  constructor(
    private readonly workflow: ConversationWorkflow,
    /** The message's id. */
    readonly id: string,
    private readonly claim?: Claim,
  ) {
    this.conversationId = workflow.id;
  }

  /** Throws an `AgentError`, with the text and usage so far, if the turn fails or is stopped. */
  result(options?: WaitOptions): Promise<ResultOf<Output>> {
    return within('the turn', options, async (deadline) => {
      const completed = this.id === FIRST_TURN ? await this.completion(deadline) : undefined;
      if (completed && !completed.truncated) return completed as ResultOf<Output>;

      const outcome = await this.outcome(deadline);
      if (outcome?.type === 'result') return outcome.result as ResultOf<Output>;
      if (outcome?.type === 'failure') throw new AgentError(outcome.failure);
      if (outcome)
        throw new AgentError({
          code: 'forgotten',
          message: 'That message was answered so long ago that its result is no longer kept.',
        });
      await this.completion(deadline);
      throw this.workflow.closed();
    });
  }

  /** Yields the turn's events from its start, even if called later. It ends when the turn ends, for whatever reason. */
  async *events(options?: WaitOptions): AsyncGenerator<TurnEvent, void> {
    const deadline = new Deadline('the turn', options);
    const text = new LiveText();
    let turnId = this.id;
    let seen: string | undefined;
    try {
      for (;;) {
        const description = await deadline.guard(() => this.workflow.describe(deadline));
        // We query only when the state may have changed, to spare the worker.
        if (positionOf(description) !== seen) {
          seen = positionOf(description);
          const lines = await deadline.guard(() => this.read(deadline, description, text.seq));
          for (const line of lines) {
            if (line.type === 'turn') turnId = line.turnId;
            else if (line.type === 'event') yield* text.committed(line.seq, line.event);
          }
          if (lines.some(isOutcome) || !isOpen(description)) return;
        }
        const live = await deadline.guard(() => liveReplyOf(this.workflow.client, description));
        if (live?.turnId === turnId) yield* text.streamed(live);
        await deadline.sleep(LIVE_POLL_MS * (memoOf(description)?.status === 'running' ? 1 : 2));
      }
    } finally {
      deadline.end();
    }
  }

  /**
   * Ends this turn, whether it is running or queued, so that `result()` throws `stopped`. It never ends another turn,
   * and does nothing once this one is over. Resolves once Temporal has stored the stop.
   */
  stop(options?: WaitOptions): Promise<void> {
    return request('Temporal', options, async (deadline) => {
      // A stop with no id would end whichever turn is running.
      const problem = this.id === FIRST_TURN ? undefined : checkMessageId(this.id);
      if (problem) throw new AgentError(problem);
      const stop = { messageId: this.id, claim: this.claim };
      await this.workflow.signalIfOpen(deadline, 'stop', stop);
    });
  }

  /** Returns nothing if the workflow ended without an outcome for this message. */
  private async outcome(deadline: Deadline): Promise<LastLine | undefined> {
    let seen: string | undefined;
    for (let pause = 20; ; pause = Math.min(pause * 1.2, SLOWEST_POLL_MS)) {
      const description = await this.workflow.describe(deadline);
      if (positionOf(description) !== seen) {
        seen = positionOf(description);
        const outcome = (await this.read(deadline, description)).find(isOutcome);
        if (outcome || !isOpen(description)) return outcome;
      }
      await deadline.sleep(pause);
    }
  }

  private async read(deadline: Deadline, description: Description, eventsAfter?: number): Promise<TurnLine[]> {
    const view = { name: 'turn', id: this.id, claim: this.claim, eventsAfter } as const;
    const lines = await this.workflow.read<TurnLine>(deadline, view, description);
    if (lines?.length === 0 && isOpen(description)) {
      throw new AgentError({
        code: 'not_found',
        message: `The conversation has no message with the id ${JSON.stringify(this.id)}.`,
      });
    }
    return lines ?? [];
  }

  private async completion(deadline: Deadline): Promise<TurnResult> {
    try {
      return await this.workflow.call(deadline, (handle) => handle.result() as Promise<TurnResult>);
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      const how = error.cause?.message ?? error.message;
      throw (
        fromFailure(error) ??
        new AgentError({ code: 'closed', message: `The workflow ended before the turn did: ${how}` }, { cause: error })
      );
    }
  }
}

function isOutcome(line: TurnLine): line is LastLine {
  return line.type !== 'turn' && line.type !== 'event';
}
