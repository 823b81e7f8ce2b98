import Ajv2020 from 'ajv/dist/2020';
import { reject, Rejection } from '../errors';
import { limitsOf } from './models';
import { isObject } from './shapes';

type Schema = Record<string, unknown>;

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

const UNSUPPORTED = words(`minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems
  uniqueItems minProperties maxProperties propertyNames patternProperties`);
const HOLDS_SCHEMAS = words('items prefixItems anyOf allOf not if then else contains');
const HOLDS_NAMED_SCHEMAS = words('properties dependentSchemas $defs definitions');
const OTHER_STANDARD = words(`$schema $id $anchor $comment type enum const required additionalProperties title
  description default examples deprecated readOnly writeOnly format pattern minItems minContains maxContains
  dependentRequired unevaluatedItems unevaluatedProperties contentEncoding contentMediaType`);
const PROPERTY_KEY = /^[a-zA-Z0-9_.-]{1,64}$/;
const MAX_OPTIONAL = 24;
const MAX_UNIONS = 16;

const DRAFT = 'https://json-schema.org/draft/2020-12';
let ajv: Ajv2020 | undefined;

/** The API holds every schema to draft 2020-12, whichever draft its `$schema` names. */
function checkDialect(schema: Schema, path: string): void {
  ajv ??= new Ajv2020();
  // The SDK's types allow null for these two at the root, and its `mcpTool` sends that.
  const root = { ...schema, properties: schema.properties ?? {}, required: schema.required ?? [] };
  if (!ajv.validate(`${DRAFT}/schema`, root)) {
    reject(path, `JSON schema is invalid. It must match JSON Schema draft 2020-12 (${DRAFT}).`);
  }
}

export function checkInputSchema(schema: Schema, path: string): void {
  if (schema.type !== 'object') reject(`${path}.type`, schema.type ? "Input should be 'object'" : 'Field required');
  if (schema.oneOf || schema.allOf || schema.anyOf) {
    reject(path, 'input_schema does not support oneOf, allOf, or anyOf at the top level');
  }
  checkDialect(schema, path);
  if (!Object.keys(schema.properties ?? {}).every((key) => PROPERTY_KEY.test(key))) {
    reject(`${path}.properties`, `Property keys should match pattern '${PROPERTY_KEY.source}'`);
  }
}

/** The rules for strict tools and output formats. The API names the schema in its error, but no place inside it. */
export function checkStrictSchemas(schemas: [schema: Schema, path: string][], model: string): void {
  let optional = 0;
  let unions = 0;
  for (const [root, path] of schemas) {
    checkDialect(root, path);
    for (const schema of subschemas(root, path)) {
      checkKeywords(schema, path, model);
      for (const [name, property] of Object.entries(schema.properties ?? {})) {
        if (!(schema.required as string[] | undefined)?.includes(name)) optional++;
        if (isObject(property) && (property.anyOf || Array.isArray(property.type))) unions++;
      }
    }
  }
  if (optional > MAX_OPTIONAL) {
    throw new Rejection(
      `Schemas contains too many optional parameters (${optional}), which would make grammar compilation inefficient. ` +
        `Reduce the number of optional parameters in your tool schemas (limit: ${MAX_OPTIONAL}).`,
    );
  }
  if (unions > MAX_UNIONS) {
    throw new Rejection(
      `Schemas contains too many parameters with union types (${unions} parameters with type arrays or anyOf). ` +
        'This causes exponential compilation cost. Reduce the number of nullable or union-typed parameters ' +
        `(limit: ${MAX_UNIONS} parameters with unions).`,
    );
  }
}

function checkKeywords(schema: Schema, path: string, model: string): void {
  const types = [schema.type ?? 'any'].flat() as string[];
  if (schema.oneOf) reject(path, "Schema type 'oneOf' is not supported");
  if (types.includes('object') && schema.additionalProperties !== false) {
    reject(path, "For 'object' type, 'additionalProperties' must be explicitly set to false");
  }
  for (const [keyword, value] of Object.entries(schema)) {
    const isKnown =
      keyword === '$ref' ||
      HOLDS_SCHEMAS.has(keyword) ||
      HOLDS_NAMED_SCHEMAS.has(keyword) ||
      OTHER_STANDARD.has(keyword);
    const isUnsupported = UNSUPPORTED.has(keyword) || (keyword === 'minItems' && Number(value) > 1);
    if (isUnsupported || (!isKnown && !limitsOf(model).unknownKeywords)) {
      reject(path, `For '${types[0]}' type, property '${keyword}' is not supported`);
    }
  }
}

/** Lists each subschema once, however often it is referred to. Rejects recursion and external references. */
function subschemas(root: Schema, path: string): Set<Schema> {
  const entered = new Set<Schema>();
  const finished = new Set<Schema>();

  function visit(value: unknown, reference: string): void {
    if (Array.isArray(value)) return value.forEach((inner) => visit(inner, reference));
    if (!isObject(value) || finished.has(value)) return;
    if (entered.has(value)) {
      const name = reference.split('/').at(-1);
      reject(
        path,
        `Circular reference detected in schema definitions: ${name} -> ${name}. ` +
          'Self-referencing or mutually-referencing definitions are not supported.',
      );
    }
    entered.add(value);
    for (const [keyword, inner] of Object.entries(value)) {
      if (HOLDS_SCHEMAS.has(keyword)) visit(inner, reference);
      else if (HOLDS_NAMED_SCHEMAS.has(keyword)) visit(Object.values(inner ?? {}), reference);
      else if (keyword === '$ref') {
        const target = inner as string;
        if (!target.startsWith('#')) reject(path, `External schema references are not supported: ${target}`);
        visit(resolve(root, target), target);
      }
    }
    finished.add(value);
  }

  visit(root, '#');
  return finished;
}

function resolve(root: Schema, reference: string): unknown {
  const [base, ...keys] = reference.split('/');
  return base === '#' ? keys.reduce<unknown>((schema, key) => (schema as Schema | undefined)?.[key], root) : undefined;
}
