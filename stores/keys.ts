const NAME = /^(?!\.)[a-z0-9_.-]+(?<!\.)$/;
const GRAMMAR =
  'names joined by "/", where a name has only lower-case letters, digits, "_", "-" and ".", with no "." at either end';

export function isName(text: string): boolean {
  return NAME.test(text);
}

/** Returns the names in a key, or throws. */
export function checkKey(key: string): string[] {
  const names = typeof key === 'string' ? key.split('/') : [''];
  if (names.every(isName)) return names;
  throw new TypeError(`${JSON.stringify(key)} is not a key of a store. A key is ${GRAMMAR}.`);
}

/** Returns the names in a prefix, or throws. */
export function checkPrefix(prefix: string): string[] {
  const names = typeof prefix === 'string' && prefix.endsWith('/') ? prefix.slice(0, -1).split('/') : [''];
  if (names.every(isName)) return names;
  throw new TypeError(`${JSON.stringify(prefix)} is not a prefix of keys. A prefix ends in "/", after ${GRAMMAR}.`);
}
