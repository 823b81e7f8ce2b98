import type { ReactNode } from 'react';

const PATHS = {
  alert: 'M8 2.5 14 13H2zM8 6.5v3M8 11.25v.01',
  back: 'M10 3.5 5.5 8l4.5 4.5',
  chat: 'M2.5 3.5h11v7.5h-6l-3 2.5v-2.5h-2z',
  check: 'M3 8.5 6.5 12 13 4.5',
  chevron: 'M6 3.5 10.5 8 6 12.5',
  clock: 'M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M8 5v3.25l2 1.25',
  close: 'M4 4l8 8M12 4l-8 8',
  edit: 'M10.5 3l2.5 2.5-7 7-3 .5.5-3z',
  file: 'M4 2.5h5l3 3v8H4zM9 2.5v3h3',
  fork: 'M5 2.5v11M11.5 2.5v2.5c0 3-6.5 2-6.5 5.5',
  inbox: 'M2.5 9 4 3.5h8L13.5 9v3.5h-11zM2.5 9h3.25l.75 1.5h3l.75-1.5h3.25',
  inspect: 'M2.5 4h6M5.5 8h8M4 12h5',
  more: 'M3.5 7.75v.5M8 7.75v.5M12.5 7.75v.5',
  out: 'M6.5 3.5h-3v9h9v-3M9.5 3h3.5v3.5M13 3 8 8',
  plus: 'M8 3v10M3 8h10',
  repeat: 'M13 9a5.1 5.1 0 1 1-1.3-4.5M12.5 2v3.2H9.3',
  send: 'M8 13V3.5M4 7l4-4 4 4',
  stop: 'M4.5 4.5h7v7h-7z',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}
