import { createRoot } from 'react-dom/client';
import { CustomerPage } from './customer';
import { StaffPage } from './staff';

const PAGES = {
  '/': <CustomerPage />,
  '/staff': <StaffPage />,
  '/stale-link': <p role="alert">That link is no longer valid. The server prints new ones each time it starts.</p>,
};

createRoot(document.getElementById('root') as HTMLElement).render(PAGES[location.pathname as keyof typeof PAGES]);
