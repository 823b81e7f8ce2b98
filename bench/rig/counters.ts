// What a Temporal server counts of the work in its default namespace.
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '../../dev-server/ports';
import type { Temporal } from './rig';

/** Billable actions by type, and the frontend's requests and its refusals of them by operation. */
export type Counters = Record<'actions' | 'requests' | 'refusals', Record<string, number>>;

const KINDS: Record<string, keyof Counters> = {
  action: 'actions',
  service_requests: 'requests',
  service_errors_resource_exhausted: 'refusals',
};

/** Long enough for what a worker sends just after a result, such as its next poll. */
const SETTLE_MS = 500;

/** What the server counted during the work. The details go to standard error. */
export async function count<T>(temporal: Temporal, work: () => Promise<T>): Promise<Counters & { value: T }> {
  const before = await currentMetrics(temporal);
  const value = await work();
  const counters = countedBetween(before, await currentMetrics(temporal));
  for (const [kind, counts] of Object.entries(counters)) {
    const parts = Object.entries(counts).sort(([, a], [, b]) => b - a);
    if (parts.length === 0) continue;
    console.error(`    ${total(counts)} ${kind}: ${parts.map(([name, times]) => `${times} ${name}`).join(', ')}`);
  }
  return { ...counters, value };
}

export function total(counts: Record<string, number>): number {
  return Object.values(counts).reduce((sum, times) => sum + times, 0);
}

/** Both arguments are pages in Prometheus's text format. */
export function countedBetween(before: string, after: string): Counters {
  const earlier = seriesOf(before);
  const counters: Counters = { actions: {}, requests: {}, refusals: {} };
  for (const [series, value] of seriesOf(after)) {
    const label = (name: string): string | undefined => new RegExp(`[{,]${name}="([^"]*)"`).exec(series)?.[1];
    const kind = KINDS[series.slice(0, series.indexOf('{'))];
    const added = value - (earlier.get(series) ?? 0);
    if (!kind || added === 0 || label('namespace') !== 'default' || label('service_name') !== 'frontend') continue;
    const name = label('action_type') ?? label('operation') ?? '';
    counters[kind][name] = (counters[kind][name] ?? 0) + added;
  }
  return counters;
}

function seriesOf(page: string): Map<string, number> {
  return new Map([...page.matchAll(/^(\w+\{.*\}) (\S+)$/gm)].map(([, series, value]) => [series!, Number(value)]));
}

/**
 * The server publishes its counters once a second. So we make a request that belongs to no namespace, and wait until
 * that one shows.
 */
async function currentMetrics({ client, metricsPort }: Temporal): Promise<string> {
  const read = async (): Promise<string> => (await fetch(`http://${LOOPBACK}:${metricsPort}/metrics`)).text();
  const markers = async (): Promise<string> =>
    /^service_requests\{.*"GetClusterInfo".*"frontend".* (\d+)$/m.exec(await read())?.[1] ?? '0';
  const earlier = await markers();
  await sleep(SETTLE_MS);
  await client.workflowService.getClusterInfo({});
  while ((await markers()) === earlier) await sleep(200);
  // The other counters may be published just after that one.
  await sleep(100);
  return read();
}
