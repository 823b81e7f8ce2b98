import type { Agent } from './types';
// Reads an agent's types from `typeof agent`, so that callers need none of its code.

type ContextOf<A> = A extends Agent<infer Context, unknown> ? Context : unknown;

export type OutputOf<A> = A extends Agent<unknown, infer Output> ? Output : unknown;

/** Required only if the agent declares a context. */
export type ContextOption<A> =
  undefined extends ContextOf<A>
    ? {
        /** Given to tools and hooks, and hidden from Claude. */
        context?: ContextOf<A>;
      }
    : {
        /** Given to tools and hooks, and hidden from Claude. */
        context: ContextOf<A>;
      };

/**
 * The agent's name, or any string if no agent is given. The second half is a look-up because, unlike a
 * conditional type, that accepts a string from a caller whose `A` is still generic.
 */
export type NameOf<A> = (A extends Agent ? A['name'] : never) | { any: string }[[A] extends [Agent] ? never : 'any'];

/**
 * TypeScript checks a call in an argument before it has inferred anything from that argument, so a tool inside
 * `defineAgent({ context, tools })` would not see the context's type. It makes an exception for a function with a
 * generic overload that returns a function. This is the return type of such an overload, which nobody can call.
 */
export type InferLast<T> = () => T;
