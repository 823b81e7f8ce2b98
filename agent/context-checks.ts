// The compile error for a tool that needs more than its agent's context has.
import type { Tool, ToolEntry } from './types';

/** The empty tuple makes TypeScript keep each tool's own type. */
export type ToolList = readonly [] | readonly unknown[];

/**
 * It constrains nothing, since its second branch is never taken. But TypeScript infers from both branches. The field
 * `0` has it read the list of tools as a tuple.
 */
export type Inferred<Name, Tools, Context> = {
  name: Name;
  tools?: { 0?: ToolEntry<Context>; length: number };
} & ([Tools] extends [unknown] ? unknown : { tools?: Tools });

export type ToolChecks<Tools, Context, ContextInput> = {
  tools?:
    { [Index in keyof Tools]: ToolCheck<Tools[Index], Context, ContextInput> } | IfGeneric<Tools> | IfGeneric<Context>;
};

/**
 * Anything while `T` has a type parameter, and otherwise nothing. A generic function cannot be checked, and must still
 * compile. TypeScript puts the condition off there, and looks up the only key that it could give.
 */
type IfGeneric<T> = { any: unknown }[[T] extends [unknown] ? never : 'any'];

/** A tool's own schema parses what the caller sent. A tool without one gets what the agent's schema made of that. */
type ToolCheck<Entry, Context, ContextInput> = [Entry] extends [Tool<infer Gets, infer Takes>]
  ? { is: Context } extends { is: Gets }
    ? Check<ContextInput, Takes>
    : unknown extends Takes
      ? Check<Context, Gets>
      : Check<ContextInput, Takes>
  : unknown;

/** The objects let TypeScript decide at once inside a generic function, where it would put off a bare comparison. */
type Check<Has, Needs> = { is: Has } extends { is: Needs }
  ? unknown
  : [Unmet<Has, Needs>] extends [never]
    ? unknown
    : { [Field in Unmet<Has, Needs> as `the agent's context must have ${Field}`]: Needs[Field] };

type Unmet<Has, Needs> = {
  [Field in keyof Needs & string]: (Field extends keyof Has ? [Has[Field]] : [undefined]) extends [Needs[Field]]
    ? never
    : Field;
}[keyof Needs & string];
