// What a section reports, and how its numbers are written.

export interface Report {
  /** Markdown. */
  text: string;
  targets: Target[];
  panels?: Panel[];
}

export interface Target {
  measure: string;
  value: number;
  bound: 'at most' | 'at least' | 'under';
  limit: number;
  unit: string;
}

export function atMost(measure: string, value: number, limit: number, unit: string): Target {
  return { measure, value, bound: 'at most', limit, unit };
}

/** One part of the chart. */
export interface Panel {
  title: string;
  bars: { label: string; value: number; isOurs?: boolean; note?: string }[];
}

export const MB = 1e6;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The least value that this percentage of the values do not exceed. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((percent * values.length) / 100) - 1] ?? NaN;
}

/** Three significant digits, or a whole number. */
export function figure(value: number | undefined): string {
  if (value === undefined || !Number.isFinite(value)) return '-';
  return value.toLocaleString('en-US', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

/** The median, and the range if there is one. */
export function spread(values: number[]): string {
  const range = values.length > 1 ? ` (${figure(Math.min(...values))} to ${figure(Math.max(...values))})` : '';
  return figure(median(values)) + range;
}

export function table(rows: Record<string, string>[]): string {
  const headings = Object.keys(rows[0] ?? {});
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => Object.values(row))];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function targetsTable(targets: Target[], verdictOf: (target: Target) => string = verdict): string {
  return table(
    targets.map((target) => ({
      Measure: target.measure,
      Target: `${target.bound} ${figure(target.limit)} ${target.unit}`,
      Measured: figure(target.value),
      Result: verdictOf(target),
    })),
  );
}

function verdict({ value, bound, limit }: Target): string {
  const isMet = { 'at most': value <= limit, 'at least': value >= limit, under: value < limit }[bound];
  // Work that never ended has an endless value, which bench/figures.json keeps as null.
  return Number.isFinite(value) && isMet ? 'met' : '**missed**';
}
