// In Temporal SDK 1.28, the client adds an abort listener to the signal for every request and never removes it. One
// call, such as `handle.result()`, may poll for days, so the listeners would pile up.
// Delete this file, and use a plain AbortController, once the SDK removes its listeners.

/** Its signal keeps only the latest listener. That is enough for a call that makes its requests one after another. */
export function controllerForSerialRequests(): AbortController {
  const controller = new AbortController();
  const { signal } = controller;
  const listen = signal.addEventListener.bind(signal);
  let forgetLatest: (() => void) | undefined;
  signal.addEventListener = (...listener: Parameters<typeof listen>): void => {
    forgetLatest?.();
    forgetLatest = () => signal.removeEventListener(...listener);
    listen(...listener);
  };
  return controller;
}
