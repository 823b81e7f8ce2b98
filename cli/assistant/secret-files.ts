// Which files may hold secrets. A path here is relative to the assistant's folder.
import { closeSync, constants, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

/** `.env`, `.env.local`, `.envrc`, `prod.env` and the embedded server's folder, at any depth. */
const OUT_OF_REACH = /(^|[\\/])(\.env(rc)?(\.[^\\/]*)?|[^\\/]*\.env|\.durable-claude)([\\/]|$)/i;
const HIDDEN = /(^|[\\/])\.[^\\/]/;
const SECRET_FOLDER = /(^|[\\/])(secrets?|credentials)([\\/]|$)/i;
const KEY_FILES = [
  /^id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$)/i,
  /\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfstate|tfvars|kubeconfig)(\.(bak|backup|old|json))?$/i,
  /^(client_secret.*|kubeconfig|_netrc)(\.(json|ya?ml|toml|ini|csv|txt))?$/i,
  // Only data: `secrets.ts` and `secrets.md` are about secrets.
  /(^|[._-])(credentials|secrets?|passwords?|tokens?)([._-].*)?\.(json|ya?ml|toml|ini|csv|txt)$/i,
];
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File-\d/;
/** A key comes first in its file, or after a few certificates. */
const OPENING_BYTES = 16_384;

/** The path as it was given, and where its links lead. It has neither if the SDK's tools will refuse it anyway. */
export function namesOf(folder: string, given: string): string[] {
  const absolute = resolve(folder, given);
  const names = [absolute, followLinks(absolute)].map((each) => relative(folder, each));
  return isOutside(names[1] as string) ? [] : names.filter((name) => !isOutside(name));
}

export function isOutOfReach(path: string): boolean {
  return OUT_OF_REACH.test(path);
}

export function hasSecretName(path: string): boolean {
  return HIDDEN.test(path) || SECRET_FOLDER.test(path) || KEY_FILES.some((pattern) => pattern.test(basename(path)));
}

/** A key can be saved under any name. */
export function holdsPrivateKey(file: string): boolean {
  let descriptor: number | undefined;
  try {
    // Without the flag, opening a named pipe would wait for a writer.
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
    const opening = Buffer.alloc(OPENING_BYTES);
    return PRIVATE_KEY.test(opening.toString('latin1', 0, readSync(descriptor, opening, { position: 0 })));
  } catch {
    // It is a folder, or the tool cannot read it either.
    return false;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function isOutside(path: string): boolean {
  return path.split(sep)[0] === '..' || isAbsolute(path);
}

function followLinks(path: string): string {
  if (existsSync(path) || dirname(path) === path) return realpathSync.native(path);
  return join(followLinks(dirname(path)), basename(path));
}
