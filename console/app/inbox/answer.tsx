// A call that waits for a person, with its whole input and the ways to answer it.
import { useRef, useState, type ReactNode } from 'react';
import type { Ending, Item } from '../../inbox';
import { json } from '../lib/format';
import { useAbout, useAction } from '../lib/hooks';
import { call } from '../lib/server';
import { Icon } from '../ui/icon';
import { ChangeNotice, Json, Notice, Time, type Tone } from '../ui/parts';
import { SchemaFields, valueIn } from '../ui/schema-form';

export const VERDICTS: Record<Ending['verdict'], [label: string, tone: Tone]> = {
  approved: ['Approved', 'good'],
  denied: ['Denied', 'bad'],
  expired: ['Expired', 'plain'],
  resolved: ['Resolved', 'good'],
  rejected: ['Rejected', 'bad'],
  stored: ['Stored for the next worker to check', 'wait'],
  ended: ['No longer waits', 'plain'],
};

export function EndingLine({ ending: { verdict, by, at, reason, input, wasEarlier } }: { ending: Ending }): ReactNode {
  const [label, tone] = VERDICTS[verdict];
  return (
    <>
      <p className={`ending ${tone}`} role="status">
        <b>{wasEarlier ? `Already ${label.toLowerCase()}` : label}</b>
        {by && ` by ${by}`} <Time at={at} />
        {reason && `: ${reason}`}
        {input !== undefined && ', with this input:'}
      </p>
      {input !== undefined && <Json value={input} whole />}
    </>
  );
}

type Mode = 'approve' | 'edit' | 'deny' | 'resolve' | 'reject';

const MODES: Record<Mode, { verb: string; field?: string; isJson?: true; others: [Mode, label: string][] }> = {
  approve: {
    verb: 'Approve',
    others: [
      ['edit', 'Edit'],
      ['deny', 'Deny'],
    ],
  },
  edit: {
    verb: 'Approve with this input',
    field: 'Edited input, as JSON',
    isJson: true,
    others: [['approve', 'Cancel']],
  },
  deny: { verb: 'Deny the call', field: 'Reason, which Claude is told', others: [['approve', 'Cancel']] },
  resolve: { verb: 'Resolve', others: [['reject', 'Reject']] },
  reject: { verb: 'Reject the call', field: 'Reason, which Claude is told', others: [['resolve', 'Cancel']] },
};

export function Answer({ id, call: waiting, ending: known }: { id: string } & Omit<Item, 'conversation'>): ReactNode {
  const { readOnly, knownAgents } = useAbout();
  const isApproval = !('kind' in waiting);
  const [mode, setMode] = useState<Mode>(isApproval ? 'approve' : 'resolve');
  const [text, setText] = useState('');
  const [own, setOwn] = useState<Ending>();
  const { isBusy, isSlow, failure, run } = useAction();
  const [tried, setTried] = useState<Mode>();
  const card = useRef<HTMLElement>(null);
  const { id: key, tool, agent, input, expiresAt } = waiting;
  const refused = 'kind' in waiting ? waiting.refused : undefined;
  const ending = own?.verdict === 'stored' ? (known ?? (refused ? undefined : own)) : (own ?? known);
  const { verb, field, isJson, others } = MODES[mode];
  const form = useRef<HTMLFormElement>(null);
  const schema = knownAgents.find(({ name }) => name === agent)?.results[tool] ?? {};
  const result = (): string => {
    const value = form.current?.reportValidity() && valueIn(new FormData(form.current), schema);
    if (!value) throw new Error('Fill in the result first.');
    return value;
  };

  const send: Record<Mode, () => Promise<Ending>> = {
    approve: () => call('approve', { id, key }),
    edit: () => call('approve', { id, key, input: text }),
    deny: () => call('deny', { id, key, reason: text || undefined }),
    resolve: () => call('resolve', { id, key, value: result() }),
    reject: () => call('reject', { id, key, reason: text }),
  };
  // The button that was pressed goes away. The card takes the focus, so that a second Enter decides nothing.
  const keepFocus = (): void => card.current?.focus({ preventScroll: true });
  const answer = (): void => {
    keepFocus();
    setTried(mode);
    run(async () => setOwn(await send[mode]()));
  };
  // A refused edit says nothing of a plain approval, but an answer that timed out may yet stand.
  const shownFailure = tried === mode || failure?.code === 'timeout' ? failure : undefined;
  const choose = (next: Mode): void => {
    keepFocus();
    setMode(next);
    setText(next === 'edit' ? json(input) : '');
  };
  return (
    <section
      ref={card}
      tabIndex={-1}
      className={ending ? 'answer' : `answer open ${isApproval ? 'warn' : 'wait'}`}
      aria-label={`Call to ${tool}`}
    >
      <header>
        <h3>
          <code>{tool}</code> {!ending && (isApproval ? 'needs approval' : 'waits for a result')}
        </h3>
        <small>
          {agent} asked <Time at={'kind' in waiting ? waiting.since : waiting.requestedAt} />
          {expiresAt && !ending && (
            <>
              {' '}
              · expires <Time at={expiresAt} />
            </>
          )}
        </small>
      </header>
      <Json value={input} whole />
      {ending && <EndingLine ending={ending} />}
      {!ending && <ChangeNotice isSlow={isSlow} failure={shownFailure} />}
      {!ending && !shownFailure && <Notice>{refused}</Notice>}
      {!ending && !readOnly && mode === 'resolve' && (
        <form
          ref={form}
          className="fields"
          onSubmit={(event) => {
            event.preventDefault();
            answer();
          }}
        >
          <SchemaFields schema={schema} name="Result" />
          {/* Without it, Enter submits only a form of one field. */}
          <input type="submit" hidden />
        </form>
      )}
      {!ending && !readOnly && field && (
        <label>
          <span>{field}</span>
          <textarea
            key={mode}
            className={isJson && 'mono'}
            autoFocus
            spellCheck={!isJson}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
      )}
      {!ending && !readOnly && (
        <div className="buttons">
          <button
            key={mode}
            className={mode === 'deny' || mode === 'reject' ? 'primary danger' : 'primary'}
            disabled={isBusy || (field !== undefined && mode !== 'deny' && text.trim() === '')}
            onClick={answer}
          >
            {mode === 'approve' && <Icon name="check" />} {verb}
          </button>
          {others.map(([other, label]) => (
            <button key={other} disabled={isBusy} onClick={() => choose(other)}>
              {label}
            </button>
          ))}
        </div>
      )}
    </section>
  );
}
