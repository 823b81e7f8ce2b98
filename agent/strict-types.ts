// The compile errors for a tool that needs more than its agent's context has, and for a wrong name.
//
// A program written for 0.1.0 can have either mistake and still run: its callers may send context fields that only a
// tool declares, and it may keep an agent's name in a plain string. Such a program must keep compiling, so an agent is
// checked only if it uses one of the options below, none of which 0.1.0 had.
import type { Tool, ToolEntry } from './types';

type StrictOption = 'strictTypes' | 'prepare' | 'onMessage' | 'onReply' | 'wrapCall' | 'onTurnEnd' | 'fallbackModels';

/** An optional field does not count, since a spread of `AgentOptions` has them all. */
type IsStrict<Given> = Given extends { [Option in StrictOption]: Record<Option, unknown> }[StrictOption] ? true : false;

/** The empty tuple makes TypeScript keep each tool's own type. */
export type ToolList = readonly [] | readonly unknown[];

/**
 * It constrains nothing, since its second branch is never taken. But TypeScript infers from both branches. The field
 * `0` has it read the list of tools as a tuple.
 */
export type Inferred<Name, Given, Tools, Context> = {
  name: Name;
  tools?: { 0?: ToolEntry<Context>; length: number };
} & ([Given] extends [unknown] ? unknown : { [Option in keyof Given]: unknown } & { tools?: Tools });

export type CheckedName<Given, Name extends string> = IsStrict<Given> extends true ? Name : string;

export type ToolChecks<Given, Tools, Context, ContextInput> = {
  tools?: IsStrict<Given> extends true
    ? { [Index in keyof Tools]: ToolCheck<Tools[Index], Context, ContextInput> }
    : unknown;
};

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
