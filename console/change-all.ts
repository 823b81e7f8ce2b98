// Resumes or upgrades every conversation that matches a filter.
import type { Filter } from './listing';
import type { ConsoleOptions } from './options';
import { problemOf } from './problems';

export interface Tally {
  total: number;
  done: number;
  /** Of those that are done. An upgrade changes nothing where the definition is already current. */
  changed: number;
  failures: { id: string; message: string }[];
}

const AT_ONCE = 8;

export async function* changeAll(
  { agents, everyTaskQueue }: ConsoleOptions,
  action: 'resume' | 'upgrade',
  filter: Filter,
  signal: AbortSignal,
): AsyncGenerator<Tally> {
  const rows = await agents.list({ ...filter, everyTaskQueue, signal, timeout: '5m' });
  const ids = rows
    .filter(({ status }) => (action === 'resume' ? status === 'blocked' : status !== 'closed'))
    .map(({ id }) => id);
  const tally: Tally = { total: ids.length, done: 0, changed: 0, failures: [] };
  const changeOne = async (id: string): Promise<void> => {
    try {
      const outcome = await agents.get(id)[action]({ signal });
      if (outcome?.changed !== false) tally.changed++;
    } catch (error) {
      tally.failures.push({ id, message: problemOf(error).message });
    }
    tally.done++;
  };
  yield tally;
  while (ids.length > 0 && !signal.aborted) {
    await Promise.all(ids.splice(0, AT_ONCE).map(changeOne));
    yield tally;
  }
}
