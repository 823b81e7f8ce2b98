// The migration loses nothing that a reader could get of a state that a release saved.
import { migrate } from '../../dist/past/migration/state';
import { load, save } from '../../dist/workflows/engine';
import { files, recorded } from './histories';
import { engineReader, expectSameEvents, expectSameTurns, readSnapshot, releasedReader } from './readers';

const states = files.flatMap((file) => {
  const { input, pages } = recorded(file);
  const text = input?.handover?.state && (input.handover.state.inline ?? pages.map((page) => page.text).join(''));
  return text ? [[file, text.trimEnd().split('\n')]] : [];
});

test('both releases have saved states to try', () => {
  for (const release of ['0.1.0', '0.2.0'])
    expect(states.filter(([file]) => file.includes(release)).length).toBeGreaterThan(5);
});

test.each(states)('readers get as much of the state in %s as they did', (_file, lines) => {
  const before = releasedReader(lines);
  const state = load(save(migrate(readSnapshot(lines), { workflowId: 'chat', runId: 'run', revision: 1 }, 0)));
  const now = engineReader(state);
  const { journal } = readSnapshot(lines).state;

  expectSameTurns(now.turns(), before.turns());
  for (const { id } of journal.records) expectSameEvents(now, before, id);
  expect(state.log.seq).toBeGreaterThanOrEqual(journal.seq);
  expect(new Set(state.log.entries.map(({ seq }) => seq)).size).toBe(state.log.entries.length);

  const [{ turns, ...head }, ...messages] = before.export();
  const starts = turns.map(({ cost, ...turn }) => ({
    ...turn,
    ...(cost !== undefined && { cost: expect.closeTo(cost, 9) }),
  }));
  expect(now.export()).toEqual([{ ...head, turns: starts }, ...messages]);

  const codeOrRequest = (lines) => lines[0].problem?.code ?? lines;
  for (const { id, steps } of before.turns())
    for (const { number } of steps)
      expect(codeOrRequest(now.request(id, number))).toEqual(codeOrRequest(before.request(id, number)));
});
