// Keeps the values of our headers out of what a server says.
import { isRecord } from '../protocol/messages';
import type { CallResult, HeaderValues } from './wire';

/** A shorter value is no key, and replacing it would garble ordinary words. */
const SHORTEST_KEY = 8;
const HOLDS_KEY = /auth|key|token|secret|password/i;

/** A server may quote the key that it turns down, with or without a scheme such as `Bearer`. */
export function redactText(said: string, headers: HeaderValues): string {
  return Object.values(headers)
    .flatMap((value) => value.split(/[\s;,=]+/))
    .filter((word) => word.length >= SHORTEST_KEY)
    .sort((one, other) => other.length - one.length)
    .reduce((safe, word) => safe.replaceAll(word, '[redacted]'), said);
}

/** A successful result may well hold another header's value, such as a tenant's name, so it loses only keys. */
export function redactResult(result: CallResult, headers: HeaderValues): CallResult {
  const secret = Object.entries(headers).filter(([name]) => result.isError || HOLDS_KEY.test(name));
  return secret.length === 0 ? result : (redact(result, Object.fromEntries(secret)) as CallResult);
}

function redact(said: unknown, headers: HeaderValues): unknown {
  if (typeof said === 'string') return redactText(said, headers);
  if (Array.isArray(said)) return said.map((item) => redact(item, headers));
  if (!isRecord(said)) return said;
  return Object.fromEntries(Object.entries(said).map(([field, item]) => [field, redact(item, headers)]));
}
