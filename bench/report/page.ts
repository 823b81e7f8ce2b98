// Rewrites the marked parts of docs/benchmarks.md.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, availableParallelism, totalmem, type } from 'node:os';
import { dirname, join } from 'node:path';
import { chartOf } from './chart';
import { targetsTable, type Report } from './figures';

export interface Taken extends Report {
  machine: string;
}

export function describeMachine(): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${hardware}, ${type()} ${process.arch}, Node ${process.versions.node}`;
}

/**
 * The targets, the chart and the hardware draw on every section, so what they need from sections that did not run
 * is kept in bench/figures.json. Returns the files that need formatting.
 */
export function writeSection(root: string, order: string[], name: string, report: Taken): string[] {
  const [page, chart, store] = ['docs/benchmarks.md', 'docs/images/benchmark.svg', 'bench/figures.json'].map((file) =>
    join(root, file),
  ) as [string, string, string];
  const { text, ...kept } = report;
  const earlier = (existsSync(store) ? JSON.parse(readFileSync(store, 'utf8')) : {}) as Record<string, typeof kept>;
  const saved = { ...earlier, [name]: kept };
  const names = order.filter((each) => each in saved);
  const panels = names.flatMap((each) => saved[each]!.panels ?? []);
  const machines = [...new Set(names.map((each) => saved[each]!.machine))].map((machine) => {
    const sections = names.filter((each) => saved[each]!.machine === machine);
    return `${machine}: ${sections.map((each) => `\`${each}\``).join(', ')}.`;
  });

  const parts = {
    [name]: text,
    targets: targetsTable(names.flatMap((each) => saved[each]!.targets)),
    hardware: machines.join('\n\n'),
    chart: panels.length > 0 ? '![Bar charts of the comparisons in the tables below](images/benchmark.svg)' : '',
  };
  writeFileSync(page, Object.entries(parts).reduce(replacePart, readFileSync(page, 'utf8')));
  writeFileSync(store, JSON.stringify(saved));
  if (panels.length > 0) {
    mkdirSync(dirname(chart), { recursive: true });
    writeFileSync(chart, chartOf(panels));
  }
  return [page, store];
}

function replacePart(page: string, [name, text]: [string, string]): string {
  const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`docs/benchmarks.md must have ${opening} and then ${closing}.`);
  return `${page.slice(0, start)}${opening}\n\n${text}\n\n${page.slice(end)}`;
}
