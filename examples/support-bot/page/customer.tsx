import { useEffect, useState, type ReactNode } from 'react';
import { Chat } from './chat';
import type { OwnRequest } from './refund-card';
import { usePoll } from './requests';

// The chat's id is in the address, so a reload or a bookmark finds it again.
const idInAddress = (): string | undefined => /^#([\w-]{1,64})$/.exec(location.hash)?.[1];

export function CustomerPage(): ReactNode {
  const [customer, setCustomer] = useState<{ id: string; requests: OwnRequest[] }>();
  const [chats, setChats] = useState<{ id: string; title?: string }[]>([]);
  const [chatId, setChatId] = useState(idInAddress);
  useEffect(() => void (window.onhashchange = () => setChatId(idInAddress())), []);

  const customerProblem = usePoll('/customer', setCustomer);
  const chatsProblem = usePoll<typeof chats>('/chats', (latest) => {
    setChats(latest);
    if (!idInAddress()) location.replace(`#${latest[0]?.id ?? crypto.randomUUID()}`);
  });
  const problem = customerProblem ?? chatsProblem;

  return (
    <>
      <header>
        <h1>Support</h1>
        {customer && <small>Signed in as {customer.id}</small>}
      </header>
      <nav aria-label="Your chats">
        {customer && <button onClick={() => (location.hash = crypto.randomUUID())}>New chat</button>}
        {chats.map(({ id, title }) => (
          <a key={id} href={`#${id}`} aria-current={id === chatId}>
            {title ?? 'Untitled'}
          </a>
        ))}
      </nav>
      {customer && chatId ? (
        <Chat key={chatId} id={chatId} requests={customer.requests} problem={problem} />
      ) : (
        <main>{problem ? <p role="alert">{problem}</p> : <small>Loading…</small>}</main>
      )}
    </>
  );
}
