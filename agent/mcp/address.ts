import { validateHeaderName, validateHeaderValue } from 'node:http';
import { assertObject } from '../definition-checks';

export interface StdioAddress {
  /** Started without a shell, on first use. */
  command: string;
  /** The command's arguments. */
  args?: readonly string[];
  /**
   * Added to PATH, HOME and a few more. `ANTHROPIC_*` and `CLAUDE*` are never passed on, even if they are listed here.
   */
  env?: Readonly<Record<string, string | undefined>>;
  /** The folder to run it in. Default: the worker's. */
  cwd?: string;
}

type HeaderValues = Readonly<Record<string, string>>;

/** Gives one conversation's headers. It runs before each listing and each call. */
export type HeadersFor<Context = unknown> = (conversation: {
  /** The conversation's context. */
  context: Context;
}) => HeaderValues | Promise<HeaderValues>;

export interface HttpAddress<Context = unknown> {
  /** A Streamable HTTP endpoint. */
  url: string | URL;
  /** Sent with every request. Give a function if they depend on the conversation, as a tenant's token does. */
  headers?: HeaderValues | HeadersFor<Context>;
}

export type Address =
  | { type: 'stdio'; command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { type: 'http'; url: URL; headers: Record<string, string> };

/** Never passed on, so that `env: process.env` does not give the worker's API key to the server. */
const WITHHELD = /^(ANTHROPIC_|CLAUDE)/i;

/** Its errors quote no value, since any of them may be a secret. */
export function resolveAddress(options: Partial<StdioAddress & HttpAddress>): Address {
  const { command, args, env, cwd, url, headers } = options;
  if (command && !url) {
    if (typeof command !== 'string') throw new Error('command must be a string. Its arguments go in args.');
    if (env) assertObject(env, 'env');
    if (headers) throw new Error('headers go with url, not with command.');
    if (args && !(Array.isArray(args) && args.every((arg) => typeof arg === 'string'))) {
      throw new Error('args must be a list of strings.');
    }
    const passed = Object.entries(env ?? {}).filter(([name, value]) => value !== undefined && !WITHHELD.test(name));
    return { type: 'stdio', command, args: args ?? [], env: Object.fromEntries(passed) as Record<string, string>, cwd };
  }
  if (url && !command) {
    if (args || env || cwd) throw new Error('args, env and cwd go with command, not with url.');
    return {
      type: 'http',
      url: checkUrl(String(url)),
      headers: typeof headers === 'function' ? {} : checkHeaders(headers || {}),
    };
  }
  throw new Error('give either command (stdio) or url (Streamable HTTP).');
}

function checkUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('url must be an http:// or https:// address.');
  if (url.username || url.password) throw new Error('url cannot hold a user or password. Put them in headers.');
  return url;
}

export function checkHeaders(given: Record<string, string> | Iterable<[string, string]>): Record<string, string> {
  if (typeof given !== 'object') throw new Error('headers must be an object.');
  // Spreading a `Headers` or a `Map` would give no headers at all.
  const headers = Symbol.iterator in given ? Object.fromEntries(given as Iterable<[string, string]>) : { ...given };
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name);
    // fetch trims too, so a token that was read from a file may end in a newline.
    validateHeaderValue(name, value?.trim());
  }
  return headers;
}
