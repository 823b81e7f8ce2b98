// A stand-in for your own sign-in: each sample account has a secret link, which sets a cookie.
import { randomUUID } from 'node:crypto';
import { Hono } from 'hono';
import { parse } from 'hono/utils/cookie';

type Role = 'customer' | 'staff';

const accounts = new Map<string, string>(['customer-1', 'customer-2', 'staff-1'].map((id) => [randomUUID(), id]));
const roleOf = (id: string): Role => (id.startsWith('staff') ? 'staff' : 'customer');

export function signInLinks(origin: string): Record<string, string> {
  return Object.fromEntries([...accounts].map(([token, id]) => [id, `${origin}/sign-in/${token}`]));
}

/** The id of whoever is signed in with this role. Each role has its own cookie, so one browser can try both. */
export function signedIn({ headers }: Request, role: Role): string | undefined {
  const id = accounts.get(parse(headers.get('cookie') ?? '')[role] ?? '');
  return id && roleOf(id) === role ? id : undefined;
}

export const signIn = new Hono().get('/sign-in/:token', (c) => {
  const token = c.req.param('token');
  const id = accounts.get(token);
  if (!id) return c.redirect('/stale-link');
  c.header('set-cookie', `${roleOf(id)}=${token}; HttpOnly; SameSite=Strict; Path=/`);
  return c.redirect(roleOf(id) === 'staff' ? '/staff' : '/');
});
