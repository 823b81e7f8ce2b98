import { InvalidArgumentError, type Command } from 'commander';
import ms from 'ms';
import { parseTypedJson } from '../input/json';

export function nonEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It cannot be empty.');
  return text;
}

export function count(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0, of up to 15 digits.');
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
  if (!(value > 0) || !/[a-z]$/i.test(text))
    throw new InvalidArgumentError('Give a duration with its unit, such as 500ms or 2s.');
  return value;
}

/** Commander would keep the last value of a repeated flag, and drop the others in silence. */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options.filter(({ required }) => required)) {
    let times = 0;
    command.on(`option:${option.name()}`, () => {
      if (++times > 1) command.error(`error: ${option.long} was given twice. It takes one value.`);
    });
  }
}

/** Commander turns a flag's `null` into an empty string, so this stands for it until `restoreNulls`. */
const NULL = Symbol('null');

export function restoreNulls(options: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(options)) if (value === NULL) options[name] = null;
}

export function json(text: string): unknown {
  try {
    return parseTypedJson(text) ?? NULL;
  } catch (error) {
    const { message } = error as Error;
    throw new InvalidArgumentError(error instanceof SyntaxError ? `It is not JSON: ${message}.` : message);
  }
}
