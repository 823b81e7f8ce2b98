// The text of a message box, which outlives a reload and a visit to another screen.
import { useRef, useState } from 'react';

type Change = (next: (now: string) => string) => void;

export function useDraft(name: string | undefined, initial: () => string): [text: string, change: Change] {
  const key = name && `durable-claude-draft ${name}`;
  const [text, setText] = useState(() => (key && sessionStorage.getItem(key)) || initial());
  const latest = useRef(text);
  // It stores at once and not in an effect, since a send may end after the box has gone.
  const change: Change = (next) => {
    latest.current = next(latest.current);
    setText(latest.current);
    if (!key) return;
    sessionStorage.removeItem(key);
    try {
      if (latest.current) sessionStorage.setItem(key, latest.current);
    } catch {
      // A text that is too large for the storage can still be sent.
    }
  };
  return [text, change];
}
