// Node ends the process when an error is not caught. If a tool made the error, only that tool's call should end.
import { passToOwner } from '../activities/tools/user-code';

type Emit = (this: unknown, event: unknown, ...args: unknown[]) => boolean;

const filters = new WeakSet<Emit>();

/**
 * Filters the process's events, for the rest of its life, since a tool's timer can outlive its worker. Listeners would
 * not do: merely having one changes what Node does with every other error, and the program's own, which often exit,
 * would still hear of a tool's.
 */
export function containUncaughtErrors(): void {
  let emit = withoutOwnedErrors(Reflect.get(process, 'emit') as Emit);
  // Libraries such as signal-exit replace `process.emit`, and later put back the one that they first saw.
  Object.defineProperty(process, 'emit', {
    configurable: true,
    get: () => emit,
    set(replacement: Emit) {
      emit = withoutOwnedErrors(replacement);
    },
  });
}

function withoutOwnedErrors(emit: Emit): Emit {
  if (filters.has(emit)) return emit;
  const filter: Emit = function (event, ...args) {
    const isUncaught = event === 'uncaughtException' || event === 'unhandledRejection';
    return (isUncaught && passToOwner(args[0])) || emit.call(this, event, ...args);
  };
  filters.add(filter);
  return filter;
}
