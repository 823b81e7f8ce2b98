import { createHash } from 'node:crypto';

const MAX_NAME_CHARS = 64;
const MAX_SERVER_CHARS = 24;
const HASH_CHARS = 10;
const LOOKS_HASHED = new RegExp(`_[0-9a-f]{${HASH_CHARS}}$`);

/**
 * The first `__` in a tool's name must be where the server's name ends. Otherwise two servers could produce the same
 * tool name.
 */
export function assertServerName(name: string): void {
  if (name.length > MAX_SERVER_CHARS || name.includes('__') || name.endsWith('_')) {
    throw new Error(`its name must have at most ${MAX_SERVER_CHARS} characters, no "__", and no "_" at its end.`);
  }
}

/**
 * The name that Claude sees. Histories record it, so this function can never change. It depends on
 * no other tool, and so a name keeps its meaning when the server's list changes.
 */
export function exposedName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  const legal = plain.replace(/[^\w-]/gu, '_');
  if (legal === plain && plain.length <= MAX_NAME_CHARS && !LOOKS_HASHED.test(plain)) return plain;
  return withHash(legal, tool);
}

/** The stand-in for a property name that the API refuses. Like a tool's name, it can never change. */
export function exposedProperty(name: string): string {
  return withHash(name.replace(/[^\w.-]+/g, '_').replace(/^_|_$/g, ''), name);
}

function withHash(legal: string, original: string): string {
  const hash = createHash('sha256').update(original).digest('hex').slice(0, HASH_CHARS);
  return `${legal.slice(0, MAX_NAME_CHARS - HASH_CHARS - 1)}_${hash}`;
}
