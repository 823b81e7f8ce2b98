import { useChat, type UIMessage } from '@ai-sdk/react';
import type { ChatMetadata } from 'durable-claude/http';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { RefundCard, type OwnRequest } from './refund-card';
import { request, usePoll } from './requests';

type Message = UIMessage<ChatMetadata>;

const HINT = 'Try “Where is A-1002?” or “Refund A-1001, it leaks”. customer-2 has the order B-2001.';
const NOTES: Partial<Record<ChatMetadata['status'], string>> = {
  queued: 'Waiting its turn…',
  running: 'Working…',
  blocked: 'We cannot answer just now. Your message is saved.',
  stopped: 'Stopped.',
};

const isOpen = ({ metadata }: Message): boolean =>
  !!metadata && !['done', 'failed', 'stopped'].includes(metadata.status);

export function Chat({ id, requests, problem }: { id: string; requests: OwnRequest[]; problem?: string }): ReactNode {
  const { messages, setMessages, sendMessage, resumeStream, status, error } = useChat<Message>({ id });
  const [isLoaded, setLoaded] = useState(false);
  const isIdle = status === 'ready' || status === 'error';
  // A `TypeError` is the browser's own, for a broken connection, and the polls put that better.
  const refusal = error instanceof TypeError ? undefined : error?.message;
  const running = messages.find(isOpen);
  const isUnsent = (message: Message): boolean =>
    message.role === 'user' && !messages.some((other) => other.id === `${message.id}:reply`);

  // Between streams, this brings in the history, what other tabs send, and the replies that verdicts start.
  const ownProblem = usePoll<{ messages: Message[] }>(isIdle ? `/chat/${id}/messages` : undefined, (stored) => {
    const unsent = messages.filter((own) => isUnsent(own) && !stored.messages.some((other) => other.id === own.id));
    setMessages([...stored.messages, ...unsent]);
    setLoaded(true);
    if (stored.messages.some(isOpen)) void resumeStream();
  });

  // A form's `action` would empty the field only later, and a second click would send it again.
  function send(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    void sendMessage({ text: new FormData(event.currentTarget).get('text') as string });
    event.currentTarget.reset();
  }

  function sendAgain(message: Message): void {
    setMessages(messages.filter((other) => other !== message));
    // Under the same id, a message that did arrive is not answered twice.
    void sendMessage(message);
  }

  // The `stop` of `useChat` would only hang up. If this fails, the button stays, and the polls say what is wrong.
  function stop(reply: Message): void {
    request(`/chat/${id}/stop`, { messageId: reply.id }).catch(() => {});
  }

  function show(message: Message): ReactNode {
    const { id, role, parts, metadata } = message;
    return (
      <div key={id} className={role}>
        {parts.map((part, index) => {
          if (part.type === 'text' && !part.providerMetadata?.durableClaude?.discarded)
            return <p key={index}>{part.text}</p>;
          const refund = 'toolCallId' in part && requests.find((each) => each.id === part.toolCallId);
          return refund && <RefundCard key={index} {...refund} />;
        })}
        {metadata && <small>{metadata.error?.message ?? NOTES[metadata.status]}</small>}
        {isIdle && isUnsent(message) && refusal && <small>{refusal}</small>}
        {isIdle && isUnsent(message) && <button onClick={() => sendAgain(message)}>Not sent. Send again</button>}
      </div>
    );
  }

  return (
    <main>
      <div role="log">
        <div>{messages.length > 0 ? messages.map(show) : <small>{isLoaded ? HINT : 'Loading…'}</small>}</div>
      </div>
      {(problem ?? ownProblem) && <p role="alert">{problem ?? ownProblem}</p>}
      <form onSubmit={send}>
        <input name="text" aria-label="Message" pattern=".*\S.*" autoComplete="off" required autoFocus />
        <button>Send</button>
        <button type="button" className="quiet" disabled={!running} onClick={() => running && stop(running)}>
          Stop
        </button>
      </form>
    </main>
  );
}
