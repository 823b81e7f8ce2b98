import type { Agent } from './types';
// Reads an agent's types from `typeof agent`, so that callers need none of its code.

type ContextOf<A> = A extends Agent<infer Context, unknown> ? Context : unknown;

export type OutputOf<A> = A extends Agent<unknown, infer Output> ? Output : unknown;

/** Required only if the agent declares a context. */
export type ContextOption<A> = undefined extends ContextOf<A> ? { context?: ContextOf<A> } : { context: ContextOf<A> };
