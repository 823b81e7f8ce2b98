import type { JournalEvent, LiveProgress } from '../../protocol/internal/reads';
import type { TurnEvent } from '../../protocol/public';

/** The calls whose results a reader has not seen. Only these get `progress` events, and each value only once. */
export class OpenCalls {
  private readonly byId = new Map<string, { step: number; tool: string; shown?: LiveProgress; subAgent?: TurnEvent }>();

  /** The events that told of the sub-agents that still run. */
  get subAgents(): TurnEvent[] {
    return [...this.byId.values()].flatMap(({ subAgent }) => subAgent ?? []);
  }

  committed(event: JournalEvent): void {
    if (event.type === 'call') this.byId.set(event.id, { step: event.step, tool: event.tool });
    if (event.type === 'sub_agent') Object.assign(this.byId.get(event.id) ?? {}, { subAgent: event });
    if (event.type === 'result') this.byId.delete(event.id);
  }

  *reported(latest: LiveProgress[]): Generator<TurnEvent> {
    for (const progress of latest) {
      const call = this.byId.get(progress.callId);
      if (!call || call.shown === progress) continue;
      call.shown = progress;
      yield { type: 'progress', step: call.step, id: progress.callId, tool: call.tool, data: progress.data };
    }
  }
}
