import { reject } from './errors';

type Schema = Record<string, unknown>;

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

const BOUNDS = words('minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems');
const HOLDS_SCHEMAS = words('items prefixItems anyOf oneOf allOf not if then else contains propertyNames');
const HOLDS_NAMED_SCHEMAS = words('properties patternProperties dependentSchemas $defs definitions');
const OTHER_STANDARD = words(`$schema $id $ref $anchor $comment type enum const required additionalProperties title
  description default examples deprecated readOnly writeOnly format pattern minItems uniqueItems minContains maxContains
  minProperties maxProperties dependentRequired unevaluatedItems unevaluatedProperties contentEncoding contentMediaType`);
const REJECTS_UNKNOWN_KEYWORDS = /^claude-\w+-5-6\b/;

/** The rules for schemas that the API enforces while it generates: strict tools and output formats. */
export function checkStrictSchema(root: Schema, rootPath: string, model: string): void {
  const entered = new Set<Schema>();
  const finished = new Set<Schema>();

  function visit(value: unknown, path: string): void {
    if (Array.isArray(value)) return value.forEach((inner, index) => visit(inner, `${path}.${index}`));
    if (typeof value !== 'object' || value === null) return;
    const schema = value as Schema;
    if (finished.has(schema)) return;
    if (entered.has(schema)) reject(path, 'a strict schema cannot be recursive');
    entered.add(schema);
    if ([schema.type].flat().includes('object') && schema.additionalProperties !== false) {
      reject(path, 'an object in a strict schema must set additionalProperties to false');
    }
    for (const [keyword, inner] of Object.entries(schema)) {
      if (BOUNDS.has(keyword) || (keyword === 'minItems' && Number(inner) > 1)) {
        reject(path, `a strict schema cannot use ${keyword}`);
      } else if (keyword === '$ref') {
        visit(resolve(root, String(inner)), `${path}.$ref`);
      } else if (HOLDS_SCHEMAS.has(keyword)) {
        visit(inner, `${path}.${keyword}`);
      } else if (HOLDS_NAMED_SCHEMAS.has(keyword)) {
        for (const [name, named] of Object.entries(inner as Schema)) visit(named, `${path}.${keyword}.${name}`);
      } else if (!OTHER_STANDARD.has(keyword) && REJECTS_UNKNOWN_KEYWORDS.test(model)) {
        reject(path, `${keyword} is not a JSON Schema keyword`);
      }
    }
    finished.add(schema);
  }

  visit(root, rootPath);
}

function resolve(root: Schema, reference: string): unknown {
  const [base, ...keys] = reference.split('/');
  return base === '#' ? keys.reduce<unknown>((schema, key) => (schema as Schema | undefined)?.[key], root) : undefined;
}
