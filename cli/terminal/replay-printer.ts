// A replay's progress and its report.
import { countTokens, type Usage } from '../../protocol/usage';
import type { ReplayedTurn, ReplayReport } from '../../testing/replay/report';
import { oneLine, printable } from './escape';
import { print } from './output';

const BAR_CHARS = 30;
const MESSAGE_CHARS = 100;
const TEXT_CHARS = 600;

export function showProgress({ done, total }: { done: number; total: number }): void {
  if (!process.stderr.isTTY) return;
  const bar = '#'.repeat(Math.floor((done / total) * BAR_CHARS)).padEnd(BAR_CHARS, '.');
  process.stderr.write(`\r[${bar}] ${done} of ${total} turns${done === total ? '\n' : ''}`);
}

export function printReplays(reports: (ReplayReport & { source: string })[]): void {
  for (const { source, turns } of reports) {
    print(`${oneLine(source)}: ${turns.filter(({ same }) => same).length} of ${turns.length} turns are the same`);
    for (const turn of turns.filter(({ same }) => !same)) printDifference(turn);
  }
  const turns = reports.flatMap((report) => report.turns);
  print(`\nRecorded: ${describeSpent(turns.map(({ recorded }) => recorded))}\nReplayed: ${describeSpent(turns)}`);
}

function printDifference(turn: ReplayedTurn): void {
  const { id, message, recorded, replayed, error } = turn;
  print(`\n  Turn ${oneLine(id)}: ${oneLine(message, MESSAGE_CHARS)}`);
  if (error) print(`  Not finished: ${oneLine(error)}`);
  if (error && countTokens(turn.usage) === 0) return;
  printRow(['RECORDED'], ['REPLAYED']);
  for (const step of new Set([...recorded.calls, ...replayed.calls].map((call) => call.step))) {
    const [left = [], right = []] = [recorded, replayed].map(({ calls }) =>
      calls.filter((call) => call.step === step).map(({ tool, input }) => `${step}. ${tool} ${JSON.stringify(input)}`),
    );
    printRow(left, right);
  }
  printRow([oneLine(recorded.text, TEXT_CHARS)], [oneLine(replayed.text, TEXT_CHARS)]);
  printRow([describeSpent([recorded])], [describeSpent([turn])]);
}

function printRow(left: string[], right: string[]): void {
  const width = Math.max(Math.floor(((process.stdout.columns || 120) - 6) / 2), 20);
  const wrap = (texts: string[]): string[] =>
    texts.flatMap(
      (text) => printable(oneLine(text)).match(new RegExp(`.{1,${width}}(?=\\s|$)|.{${width}}`, 'gu')) ?? [],
    );
  const [lefts, rights] = [wrap(left), wrap(right)];
  for (let line = 0; line < Math.max(lefts.length, rights.length); line++)
    print(`  ${(lefts[line] ?? '').trim().padEnd(width)} | ${(rights[line] ?? '').trim()}`.trimEnd());
}

function describeSpent(parts: { usage?: Usage; cost?: number }[]): string {
  if (parts.every(({ usage }) => !usage)) return 'usage not recorded';
  const tokens = parts.reduce((sum, { usage = {} }) => sum + countTokens(usage), 0);
  const costs = parts.flatMap(({ cost }) => cost ?? []);
  return `${tokens} tokens${costs.length > 0 ? `, cost ${costs.reduce((sum, cost) => sum + cost).toFixed(4)}` : ''}`;
}
