import { useState, type ReactNode } from 'react';
import type { Tally } from '../../change-all';
import type { Filter } from '../../listing';
import { number, plural } from '../lib/format';
import { useAction } from '../lib/hooks';
import { stream } from '../lib/server';
import { Dialog, Notice } from '../ui/parts';

const WORDS = {
  resume: { verb: 'Resume', past: 'Resumed', what: 'Each blocked conversation tries again now.' },
  upgrade: {
    verb: 'Upgrade',
    past: 'Upgraded',
    what: 'Each open conversation adopts the definition that the workers now have, and drops thinking that was signed under the old one.',
  },
};
const SHOWN_FAILURES = 5;

export function ChangeAll({
  action,
  filter,
  onClose,
}: {
  action: keyof typeof WORDS;
  filter: Filter;
  onClose: () => void;
}): ReactNode {
  const { verb, past, what } = WORDS[action];
  const { isBusy, failure, run } = useAction();
  const [tally, setTally] = useState<Tally>();
  const conditions = Object.entries(filter).flatMap(([name, value]) => (value ? `${name} ${value}` : []));
  const begin = (): void =>
    run(async (signal) => {
      for await (const each of stream('changeAll', { action, filter }, signal)) setTally(each);
    });
  const isDone = tally && tally.done === tally.total;
  return (
    <Dialog title={`${verb} all that match`} onClose={onClose}>
      <p>{what}</p>
      <p className="muted">
        {conditions.length > 0
          ? `It covers every page of the list, with ${conditions.join(' and ')}.`
          : 'No filter is set, so it covers every page of the list.'}
      </p>
      {tally && !isDone && <progress value={tally.done} max={tally.total} />}
      {isDone && (
        <Notice tone="good">
          {past} {number(tally.changed)} of {plural(tally.total, 'conversation')}.
          {tally.changed + tally.failures.length < tally.total &&
            ` ${number(tally.total - tally.changed - tally.failures.length)} needed no change.`}
          {tally.failures.length > 0 && ` ${number(tally.failures.length)} failed.`}
        </Notice>
      )}
      {tally?.failures.slice(0, SHOWN_FAILURES).map(({ id, message }) => (
        <Notice key={id}>
          {id}: {message}
        </Notice>
      ))}
      <Notice>{failure?.message}</Notice>
      <div className="buttons end">
        <button onClick={onClose}>{isDone ? 'Done' : isBusy ? 'Stop' : 'Cancel'}</button>
        {!isDone && (
          <button className="primary" disabled={isBusy} onClick={begin}>
            {verb}
          </button>
        )}
      </div>
    </Dialog>
  );
}
