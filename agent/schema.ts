import Ajv from 'ajv';
import Ajv2020 from 'ajv/dist/2020';
import addFormats from 'ajv-formats';

export type JsonSchema = Record<string, unknown>;

interface Issue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

type Validation<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: ReadonlyArray<Issue> };

/** A zod 4 schema, seen through the Standard Schema interface so that any copy of zod will do. */
export interface Schema<Output = unknown, Input = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => JsonSchema };
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

export type Parsed<T = unknown> = { value: T } | { error: string };

export function assertSchema(schema: Schema | undefined, option: string): void {
  if (schema !== undefined && typeof schema?.['~standard']?.jsonSchema?.input !== 'function') {
    throw new Error(`${option} must be a schema from zod 4.2 or later, such as z.object({ ... }).`);
  }
}

export async function parse<T>(schema: Schema<T>, value: unknown): Promise<Parsed<T>> {
  try {
    const result = await schema['~standard'].validate(value);
    return result.issues ? { error: result.issues.map(describeIssue).join('; ') } : { value: result.value };
  } catch (error) {
    // A transform can throw, as JSON.parse does. That means the value is invalid.
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

function describeIssue({ message, path = [] }: Issue): string {
  const where = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
  return where ? `${where}: ${message}` : message;
}

/** Describes what Claude must send, so fields with defaults are optional and transforms are allowed. */
export function toJsonSchema(schema: Schema): JsonSchema {
  const { $schema: _, ...json } = schema['~standard'].jsonSchema.input({ target: 'draft-2020-12' });
  return json;
}

export function assertObjectRoot(schema: JsonSchema): void {
  const combinator = ['oneOf', 'anyOf', 'allOf'].find((keyword) => keyword in schema);
  if (combinator) {
    throw new Error(
      `the API refuses a union or intersection (${combinator}) at the root of a schema. Put it in a field: z.object({ action: ... }).`,
    );
  }
  if (schema.type !== 'object') throw new Error('the API needs an object at the root of a schema.');
}

/**
 * Patterns written for other languages hold escapes such as `\-`, which JavaScript accepts only without the `u` flag.
 */
function compilePattern(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
compilePattern.code = 'compilePattern';

export function compileJsonSchema(schema: JsonSchema): (value: unknown) => Parsed {
  const { $schema: dialect, ...body } = schema;
  const options = { strict: false, allErrors: true, logger: false, code: { regExp: compilePattern } } as const;
  const ajv = typeof dialect === 'string' && dialect.includes('draft-0') ? new Ajv(options) : new Ajv2020(options);
  const validate = addFormats(ajv).compile(body);
  return (value) => (validate(value) ? { value } : { error: ajv.errorsText(validate.errors, { dataVar: 'input' }) });
}
