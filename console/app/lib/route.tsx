// The address holds all that a screen shows, so a link survives a reload. Ids go in the query, where any text is safe.
import { useSyncExternalStore, type ComponentProps, type MouseEvent, type ReactNode } from 'react';

export type Query = Record<string, string | undefined>;

export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return search.size > 0 ? `${path}?${search}` : path;
}

export function conversationHref(id: string, turn?: string, step?: number): string {
  return href('/conversation', { id, turn, step: step?.toString() });
}

/** With `keepsWriting`, the next screen's message box takes the focus, so that letters do not act as shortcuts. */
export function navigate(to: string, { replace = false, keepsWriting = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState']({ keepsWriting }, '', to);
  dispatchEvent(new PopStateEvent('popstate'));
}

export function cameWriting(): boolean {
  return (history.state as { keepsWriting?: boolean } | null)?.keepsWriting === true;
}

function onNavigation(listener: () => void): () => void {
  addEventListener('popstate', listener);
  return () => removeEventListener('popstate', listener);
}

export function useRoute(): { path: string; query: Query } {
  const url = new URL(useSyncExternalStore(onNavigation, () => location.href));
  return { path: url.pathname, query: Object.fromEntries(url.searchParams) };
}

export function Link(props: ComponentProps<'a'> & { href: string }): ReactNode {
  const follow = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(props.href);
  };
  return <a {...props} onClick={follow} />;
}
