// A stand-in for your own sign-in: each sample account has a secret link, which sets a cookie.
import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { HttpError, type Route } from './http';

type Role = 'customer' | 'staff';

const SAMPLE_ACCOUNTS: { id: string; role: Role }[] = [
  { id: 'customer-1', role: 'customer' },
  { id: 'customer-2', role: 'customer' },
  { id: 'staff-1', role: 'staff' },
];

const accounts = new Map<string, { id: string; role: Role }>(SAMPLE_ACCOUNTS.map((account) => [randomUUID(), account]));

export function signInLinks(origin: string): Record<string, string> {
  return Object.fromEntries([...accounts].map(([token, { id }]) => [id, `${origin}/sign-in/${token}`]));
}

/** The id of whoever is signed in with this role. Each role has its own cookie, so one browser can try both. */
export function signedIn(request: IncomingMessage, role: Role): string {
  const token = new RegExp(`(?:^|; )${role}=([^;]*)`).exec(request.headers.cookie ?? '')?.[1];
  const account = accounts.get(token ?? '');
  if (account?.role !== role) throw new HttpError(401, `Sign in with a ${role} link from the server's output.`);
  return account.id;
}

export const signInRoute: Route = {
  method: 'GET',
  path: /^\/sign-in\/([\w-]+)$/,
  handle(_request, response, token) {
    const role = accounts.get(token)?.role;
    if (!role) throw new HttpError(401, 'That link is not valid. The server prints new ones each time it starts.');
    const cookie = `${role}=${token}; HttpOnly; SameSite=Strict; Path=/`;
    response.writeHead(303, { 'set-cookie': cookie, location: role === 'staff' ? '/staff' : '/' }).end();
  },
};
