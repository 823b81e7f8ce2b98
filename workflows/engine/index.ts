// The agent, as a synchronous function of plain state. `apply` takes in what has happened, and `next` says what to do.
// Nothing here waits, reads a clock or imports Temporal's runtime, so the order of effects depends on the events alone.
export { apply } from './apply';
export { begin } from './inbox/opening';
export { checkUpdate } from './inbox/updates';
export { next } from './loop';
export type { Activity, Child, Completion, Effect, Event, JobEnd, JobFailure, Refusal } from './state/effects';
export { carryOn, load, save } from './state/saving';
export type { Run, State } from './state/state';
export { readView } from './views';
export { stateOf } from './views/status';
