import { createRoot } from 'react-dom/client';
import { takeToken } from './lib/server';
import { Shell } from './shell';

takeToken();
// A new link that is pasted into this tab changes only the fragment, which loads nothing.
addEventListener('hashchange', () => takeToken() && location.reload());
createRoot(document.getElementById('root') as HTMLElement).render(<Shell />);
