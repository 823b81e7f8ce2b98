import { useState, type ReactNode } from 'react';
import type { Content } from '../../../protocol/messages';
import type { ConversationState } from '../../../protocol/public';
import { countTokens } from '../../../protocol/usage';
import { Answer } from '../inbox/answer';
import { Inspector } from '../inspector/inspector';
import { cost, plural } from '../lib/format';
import { useAbout, useAction, useTitle } from '../lib/hooks';
import { cameWriting, href, Link, type Query } from '../lib/route';
import { call } from '../lib/server';
import { Icon } from '../ui/icon';
import { ChangeNotice, StatusBadge } from '../ui/parts';
import { Composer } from './composer';
import { IntentDialog, type Intent } from './dialogs';
import { Away, Holdups, Unread } from './holdups';
import { Menu } from './menu';
import { Thread } from './thread';
import { Said } from './turn';
import { useConversation, type View } from './use-conversation';

export function ConversationScreen({ id, query }: { id: string; query: Query }): ReactNode {
  const { readOnly } = useAbout();
  const view = useConversation(id);
  const state = view.failure?.code === 'not_found' ? undefined : view.state;
  const [intent, setIntent] = useState<Intent>();
  // Only a worker can tell of a new message, so it is shown from here until the turns are next read.
  const [sent, setSent] = useState<{ message: Content; after: View['turns'] }[]>([]);
  const isUnread = ({ after }: (typeof sent)[number]): boolean => after === view.turns;
  const noteSent = (message: Content): void =>
    setSent((before) => [...before.filter(isUnread), { message, after: view.turns }]);
  useTitle(state?.title ?? id);
  const calls = state ? [...state.approvals, ...state.waiting.filter(({ kind }) => kind === 'external')] : [];
  return (
    <div className="conversation">
      <div className="conversation-head">
        <Link className="button quiet square" href="/" aria-label="All conversations">
          <Icon name="back" />
        </Link>
        <div className="heading">
          <h1 title={state?.title}>{state?.title ?? id}</h1>
          {state && <Facts id={id} state={state} />}
        </div>
        {state && <StatusBadge status={state.status} />}
        {view.failure?.code !== 'not_found' && (
          <Menu id={id} isOpen={state?.status !== 'closed'} onIntent={setIntent} />
        )}
      </div>
      {state ? (
        <div className="panes">
          <div className="pane">
            <Thread id={id} view={view} selected={query.turn} onIntent={readOnly ? undefined : setIntent}>
              {sent.filter(isUnread).map(({ message }, index) => (
                <Said key={index} label="Sent" content={message} />
              ))}
              <Holdups id={id} state={state} />
              {calls.map((each) => (
                <Answer key={`${each.id} ${'kind' in each}`} id={id} call={each} />
              ))}
            </Thread>
            <div className="column dock">
              <Away view={view} />
              {state.status === 'closed' ? (
                <p className="aside">This conversation is closed.</p>
              ) : (
                !readOnly && <Reply id={id} view={view} onSent={noteSent} />
              )}
            </div>
          </div>
          {query.turn && <Inspector id={id} view={view} turnId={query.turn} step={Number(query.step) || undefined} />}
        </div>
      ) : (
        <Unread view={view} />
      )}
      {intent && <IntentDialog id={id} intent={intent} turns={view.turns} onClose={() => setIntent(undefined)} />}
    </div>
  );
}

function Facts({
  id,
  state: { agent, owner, title, model, usage, cost: spent },
}: {
  id: string;
  state: ConversationState;
}): ReactNode {
  return (
    <p className="facts">
      <Link href={href('/', { agent })}>{agent}</Link>
      {owner && <Link href={href('/', { owner })}>{owner}</Link>}
      {title && <span>{id}</span>}
      {model && <span>{model}</span>}
      <span>{plural(countTokens(usage), 'token')}</span>
      {spent !== undefined && <span>cost {cost(spent)}</span>}
    </p>
  );
}

function Reply({ id, view, onSent }: { id: string; view: View; onSent: (message: Content) => void }): ReactNode {
  const { isBusy, isSlow, failure, run } = useAction();
  const turnId = view.turns.find(({ status }) => status === 'running' || status === 'queued')?.id;
  return (
    <>
      <ChangeNotice isSlow={isSlow} failure={failure} />
      <Composer
        placeholder={turnId ? 'Queue a message, or steer this turn' : 'Write a message'}
        verb="Send"
        keptAs={`conversation ${id}`}
        autoFocus={cameWriting()}
        canSteer={turnId !== undefined}
        onSend={(message, { draftId, steer }) =>
          call('send', { id, message, messageId: draftId, mode: steer ? 'steer' : 'queue' }).then(() => onSent(message))
        }
      >
        {turnId && (
          <button disabled={isBusy} onClick={() => run(() => call('stop', { id, turnId }))}>
            <Icon name="stop" /> Stop
          </button>
        )}
      </Composer>
    </>
  );
}
