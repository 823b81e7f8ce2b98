// With no store, each page of a conversation's archive is the input of a workflow of its own.
import { WorkflowNotFoundError, type Client, type WorkflowExecutionDescription } from '@temporalio/client';
import type { Origin } from '../protocol/internal/activities';
import { INTERNAL_QUERIES } from '../protocol/internal/reads';
import { LOG_PART_WORKFLOW } from '../protocol/internal/signals';
import { cutToBytes } from '../protocol/limits';
import { sha256, storeFailure, type Shelf } from './shelf';

/** With the rest, an id is still within Temporal's limit. */
const ID_BYTES = 160;

/** The id of the first run, which rollovers and resets keep. */
export function originOf({ raw }: Pick<WorkflowExecutionDescription, 'raw'>): string {
  return raw.workflowExecutionInfo?.firstRunId ?? '';
}

/** The ids of a conversation's pages begin with this, and no others do. */
export function pagePrefixOf(conversationId: string): string {
  return `${cutToBytes(conversationId, ID_BYTES)}/log-${sha256(conversationId).slice(0, 24)}-`;
}

export class TemporalShelf implements Shelf {
  constructor(
    private readonly client: Client,
    private readonly conversation: Origin & { taskQueue: string },
    /** Makes a request to Temporal, with the caller's own retries and time limit. */
    private readonly call: <T>(request: () => Promise<T>) => Promise<T>,
  ) {}

  describe(name: string): string {
    return `The workflow ${JSON.stringify(this.idOf(name))}, which has part of the conversation's log,`;
  }

  async readPage(name: string): Promise<string> {
    try {
      return await this.call(() => this.client.workflow.getHandle(this.idOf(name)).query(INTERNAL_QUERIES.read));
    } catch (error) {
      throw error instanceof WorkflowNotFoundError ? storeFailure(`${this.describe(name)} is missing.`) : error;
    }
  }

  async writePage(name: string, text: string): Promise<void> {
    const { taskQueue, ...origin } = this.conversation;
    await this.call(() =>
      this.client.workflow.start(LOG_PART_WORKFLOW, {
        workflowId: this.idOf(name),
        taskQueue,
        args: [origin, text],
        workflowIdConflictPolicy: 'USE_EXISTING',
        staticSummary: "Holds part of a conversation's log. Do not end it",
      }),
    );
  }

  /** An earlier conversation with this id may have had the same page, and that is about to go. */
  private idOf(name: string): string {
    const { conversationId, origin } = this.conversation;
    return `${pagePrefixOf(conversationId)}${sha256(origin).slice(0, 8)}-${name}`;
  }
}
