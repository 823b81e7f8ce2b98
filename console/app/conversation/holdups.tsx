// Why a conversation is not moving.
import type { ReactNode } from 'react';
import type { ConversationState } from '../../../protocol/public';
import { useAbout, useAction } from '../lib/hooks';
import { call, isCutOff } from '../lib/server';
import { ChangeNotice, Empty, Loading, Notice, Time } from '../ui/parts';
import type { View } from './use-conversation';

/** In place of a conversation that has not been read yet, or is gone. */
export function Unread({ view: { failure, away } }: { view: View }): ReactNode {
  if (failure) {
    return (
      <Empty icon="alert" title={failure.code === 'not_found' ? 'No such conversation' : 'It cannot be read'}>
        {failure.message}
      </Empty>
    );
  }
  if (!away) return <Loading />;
  return (
    <Empty icon="clock" title={away === 'worker' ? 'No worker is answering' : 'Temporal is not answering'}>
      {away === 'worker' && 'Reading a conversation needs a worker on its task queue. '}It appears here when it can be
      read.
    </Empty>
  );
}

export function Away({ view: { away, failure } }: { view: View }): ReactNode {
  if (failure && !isCutOff(failure)) return <Notice>{failure.message}</Notice>;
  return (
    <Notice tone="warn">
      {away === 'worker' &&
        'No worker is answering. Temporal keeps the conversation and its messages, and it goes on when a worker is back.'}
    </Notice>
  );
}

export function Holdups({
  id,
  state: { blocked, retrying, batch, waiting },
}: {
  id: string;
  state: ConversationState;
}): ReactNode {
  const { readOnly } = useAbout();
  const { isBusy, isSlow, failure, run } = useAction();
  return (
    <>
      {blocked && (
        <Notice>
          <b>Blocked</b> <Time at={blocked.since} />: {blocked.reason}{' '}
          {!readOnly && (
            <button className="link" disabled={isBusy} onClick={() => run(() => call('resume', { id }))}>
              Try again now
            </button>
          )}
        </Notice>
      )}
      <ChangeNotice isSlow={isSlow} failure={failure} />
      {retrying?.map(({ what, attempt, reason }, index) => (
        <Notice tone="warn" key={index}>
          <b>Retrying {what}</b>, attempt {attempt}: {reason}
        </Notice>
      ))}
      {batch && (
        <Notice tone="wait">
          Waiting for the batch {batch.id}, sent <Time at={batch.since} />. {batch.error}
        </Notice>
      )}
      {waiting
        .filter(({ kind }) => kind !== 'external')
        .map(({ id: key, kind, tool, expiresAt }) => (
          <Notice tone="wait" key={key}>
            <b>{tool}</b>{' '}
            {kind === 'timer' && expiresAt ? (
              <>
                wakes Claude <Time at={expiresAt} />.
              </>
            ) : (
              'waits for its workflow.'
            )}
          </Notice>
        ))}
    </>
  );
}
