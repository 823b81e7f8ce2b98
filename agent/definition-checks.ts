import { isRecord } from '../protocol/messages';

const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

/** Runs `define`, and makes any error say which tool or agent it is about. */
export function defining<T>(kind: string, name: unknown, define: () => T): T {
  try {
    if (typeof name !== 'string' || !LEGAL_NAME.test(name)) {
      throw new Error('a name must be 1 to 64 letters, digits, underscores or hyphens.');
    }
    return define();
  } catch (cause) {
    throw new Error(`${kind} ${JSON.stringify(name)}: ${(cause as Error).message}`, { cause });
  }
}

export function positiveInteger(value: number, option: string): number {
  if (!Number.isInteger(value) || value < 1) throw new Error(`${option} must be a whole number above 0, not ${value}.`);
  return value;
}

/** Throws if `rest` has any key, so that a misspelt option such as `approval` or `maxCost` is not silently ignored. */
export function assertNoUnknownKeys(rest: object, where: string): void {
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) throw new Error(`${where} "${unknown}" is unknown. Check its spelling.`);
}

export function assertObject(value: unknown, option: string): void {
  if (!isAbsent(value) && !isRecord(value)) throw new Error(`${option} must be an object.`);
}

export function assertList(value: unknown, option: string): void {
  if (!isAbsent(value) && !Array.isArray(value)) throw new Error(`${option} must be a list.`);
}

/** `false` counts as no function, because `enabled && hook` gives it. */
export function assertHook(value: unknown, option: string): void {
  if (value && typeof value !== 'function') throw new Error(`${option} must be a function.`);
}

/** Refuses a value such as `'false'`, which would act as true. It lets through those that act as they read. */
export function assertFlag(value: unknown, option: string): void {
  if (value && value !== true && value !== 1 && value !== 'true') throw new Error(`${option} must be true or false.`);
}

export function isAbsent(value: unknown): value is undefined | null {
  return value === undefined || value === null;
}
