import { useState, type ReactNode } from 'react';
import type { ConversationState } from '../../../protocol/public';
import { countTokens } from '../../../protocol/usage';
import { Answer } from '../inbox/answer';
import { Inspector } from '../inspector/inspector';
import { cost, plural } from '../lib/format';
import { useAbout, useAction, useTitle } from '../lib/hooks';
import { href, Link, type Query } from '../lib/route';
import { call } from '../lib/server';
import { Icon } from '../ui/icon';
import { Notice, StatusBadge } from '../ui/parts';
import { Composer } from './composer';
import { IntentDialog, type Intent } from './dialogs';
import { Away, Holdups, Unread } from './holdups';
import { Menu } from './menu';
import { Thread } from './thread';
import { useConversation, type View } from './use-conversation';

export function ConversationScreen({ id, query }: { id: string; query: Query }): ReactNode {
  const { readOnly } = useAbout();
  const view = useConversation(id);
  const state = view.failure?.code === 'not_found' ? undefined : view.state;
  const [intent, setIntent] = useState<Intent>();
  useTitle(state?.title ?? id);
  const calls = state ? [...state.approvals, ...state.waiting.filter(({ kind }) => kind === 'external')] : [];
  return (
    <div className="conversation">
      <div className="conversation-head">
        <Link className="button quiet square" href="/" aria-label="All conversations">
          <Icon name="back" />
        </Link>
        <div className="heading">
          <h1>{state?.title ?? id}</h1>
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
                !readOnly && <Reply id={id} view={view} />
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

function Reply({ id, view }: { id: string; view: View }): ReactNode {
  const { isBusy, failure, run } = useAction();
  const turnId = view.turns.find(({ status }) => status === 'running' || status === 'queued')?.id;
  return (
    <>
      <Notice>{failure?.message}</Notice>
      <Composer
        placeholder={turnId ? 'Queue a message, or steer this turn' : 'Write a message'}
        verb="Send"
        canSteer={turnId !== undefined}
        onSend={(message, { draftId, steer }) =>
          call('send', { id, message, messageId: draftId, mode: steer ? 'steer' : 'queue' })
        }
      >
        {turnId && (
          <button disabled={isBusy} onClick={({ detail }) => detail < 2 && run(() => call('stop', { id, turnId }))}>
            <Icon name="stop" /> Stop
          </button>
        )}
      </Composer>
    </>
  );
}
