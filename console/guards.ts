// Keeps other pages in the browser, and other users of the machine, away from the console.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { HttpError } from '../http/errors';

/** Any port, since a tunnel may change it. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

export const SAFETY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-dns-prefetch-control': 'off',
  'cache-control': 'no-store',
};

/** A site can point its own name at 127.0.0.1. Its requests then have a matching `Origin`, but a foreign `Host`. */
export function refuseOtherSites({ host = '', origin }: IncomingHttpHeaders): void {
  if (!LOOPBACK_HOST.test(host)) throw new HttpError(403, 'The console answers only at 127.0.0.1 or localhost.');
  if (origin !== undefined && origin !== `http://${host}`)
    throw new HttpError(403, 'The console takes no request from another page.');
}

/** The token is not a cookie, because a browser sends a host's cookies to all of its ports. */
export function refuseWithoutToken({ authorization = '' }: IncomingHttpHeaders, token: string): void {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  if (!timingSafeEqual(digest(authorization), digest(`Bearer ${token}`)))
    throw new HttpError(401, 'Open the link that the command printed. It changes at each start.');
}
