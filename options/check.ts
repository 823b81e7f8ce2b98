// The one way to check options. Describe them with `z.strictObject`, so that a misspelt one is never ignored.
import type { z } from 'zod';

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  array: 'a list',
  boolean: 'true or false',
  object: 'an object',
  record: 'an object',
};

/**
 * Returns the options with their defaults, or throws a `TypeError` that names the first wrong one. A schema's own
 * message goes on from the option's name, as "must be a function" does. No value is quoted, since it may be a secret.
 * `within` names the option that holds these, if one does.
 */
export function checkOptions<Checked>(schema: z.ZodType<Checked>, given: unknown, within?: string): Checked {
  const { data, error } = schema.safeParse(given, { error: requirementOf });
  if (!error) return data;
  throw new TypeError(explain(error.issues, within === undefined ? [] : [within]));
}

/** Like `checkOptions`, and the error begins with the name of the function that was given them. */
export function checkOptionsOf<Checked>(callee: string, schema: z.ZodType<Checked>, given: unknown): Checked {
  try {
    return checkOptions(schema, given);
  } catch (error) {
    throw new TypeError(`${callee}: ${(error as Error).message}`);
  }
}

function requirementOf(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') return `must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}`;
  if (issue.code !== 'invalid_value') return undefined;
  return `must be ${issue.values.map((value) => JSON.stringify(value)).join(' or ')}`;
}

function explain(issues: Issue[], parents: PropertyKey[]): string {
  // A misspelt option is often the reason why another is missing.
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]!;
  const path = [...parents, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return `the option ${JSON.stringify(nameOf([...path, issue.keys[0]!]))} is unknown. Check its spelling.`;
  }
  // In `true | { timeout }`, a wrong timeout says more than that neither form fits.
  const nearest = issue.code === 'invalid_union' && issue.errors.find((branch) => branch.every(isInside));
  return nearest ? explain(nearest, path) : `${nameOf(path) || 'the options'} ${issue.message}.`;
}

function isInside({ code, path }: Issue): boolean {
  return path.length > 0 || code === 'unrecognized_keys';
}

function nameOf(path: PropertyKey[]): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at > 0 ? '.' : ''}${String(key)}`)).join('');
}
