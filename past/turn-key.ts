import type { EndedTurn } from '../protocol/public';

/**
 * The earlier releases gave a turn no key. A frozen run and then the engine may both report the same turn, so its key
 * comes from what both reports have.
 */
export function keyOfTurn(conversationId: string, { number, id }: Pick<EndedTurn, 'number' | 'id'>): string {
  return `${conversationId}-${number}-${id}`;
}
