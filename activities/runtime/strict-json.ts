import { PlainError } from '../../agent/disclosure';

/**
 * Like `JSON.stringify`, but throws, naming the place, where that would silently lose a value. `writeNumber` chooses
 * what to write for each number and BigInt.
 */
export function strictJson(value: unknown, writeNumber = (number: number | bigint): unknown => number): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, given: unknown) {
    const original = this[key];
    const item = typeof original === 'number' || typeof original === 'bigint' ? writeNumber(original) : given;
    // `item` has been through `toJSON`, which makes a Buffer look like a plain object.
    const loss = ArrayBuffer.isView(original) ? 'binary data' : whatIsLost(item);
    if (loss) throw new PlainError(`${key === '' ? 'it' : `"${key}"`} is ${loss}`);
    return item;
  });
}

function whatIsLost(item: unknown): string | undefined {
  if (typeof item === 'function' || typeof item === 'symbol' || typeof item === 'bigint') return `a ${typeof item}`;
  if (typeof item === 'number' && !Number.isFinite(item)) return String(item);
  if (typeof item !== 'object' || item === null || Array.isArray(item)) return undefined;
  const tag = Object.prototype.toString.call(item).slice(8, -1);
  if (tag !== 'Object') return `of type ${tag}`;
  return isPlainObject(item) || Object.keys(item).length > 0
    ? undefined
    : `a ${item.constructor.name} with no public fields`;
}

function isPlainObject(item: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(item);
  // Compared by depth, because the object may come from another realm.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Whether the value comes back from JSON as it went in. */
export function isPlainJson(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isPlainJson);
  if (typeof value !== 'object' || value === null) return value !== undefined && whatIsLost(value) === undefined;
  return isPlainObject(value) && Object.values(value).every((item) => item === undefined || isPlainJson(item));
}
