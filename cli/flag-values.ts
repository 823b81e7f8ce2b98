import { InvalidArgumentError } from 'commander';
import ms from 'ms';
import { parseUnlessRounded } from '../agent/numbers';

export function nonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It cannot be empty.');
  return text;
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export function amount(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0)
    throw new InvalidArgumentError('Give a number above 0, such as 2.50.');
  return Number(text);
}

export function port(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port from 1 to 65535.');
  return Number(text);
}

export function milliseconds(text: string): number {
  const value = ms(nonEmpty(text) as ms.StringValue);
  if (!(value > 0)) throw new InvalidArgumentError('Give a duration such as 500ms or 2s.');
  return value;
}

/** Commander turns a flag's `null` into an empty string, so this stands for it until `restoreNulls`. */
const NULL = Symbol('null');

export function restoreNulls(options: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(options)) if (value === NULL) options[name] = null;
}

export function json(text: string): unknown {
  try {
    return parseUnlessRounded(text) ?? NULL;
  } catch (error) {
    const { message } = error as Error;
    throw new InvalidArgumentError(error instanceof SyntaxError ? `It is not JSON: ${message}.` : message);
  }
}
