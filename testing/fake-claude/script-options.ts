// Checks the options of `reply` and `fault`. A misspelt one would otherwise make a test pass for the wrong reason.
import { z } from 'zod';
import { checkOptionsOf } from '../../options/check';
import { count, satisfying } from '../../options/values';

type Check = (callee: string, options: unknown) => void;

const words = z.string();
const fields = z.record(z.string(), z.unknown());
const milliseconds = satisfying('a number of milliseconds', (value) => typeof value === 'number' && value >= 0);

function checkOf(shape: z.ZodRawShape): Check {
  const schema = z.strictObject(shape).partial().optional();
  return (callee, options) => void checkOptionsOf(callee, schema, options);
}

export const checkReply: Check = checkOf({
  stopReason: words.nullable(),
  text: words,
  thinking: words,
  usage: fields,
  model: words,
  message: fields,
  delayMs: milliseconds,
  outrunsCancel: z.boolean(),
  chunkDelayMs: milliseconds,
  chunkChars: count,
});

export const checkStatus: Check = checkOf({
  message: words,
  type: words,
  errorCode: words,
  details: fields,
  headers: z.record(z.string(), words),
});

export const checkInterruption: Check = checkOf({ holdMs: milliseconds, usage: fields });
