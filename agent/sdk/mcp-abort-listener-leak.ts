// The MCP SDK (1.32) adds an abort listener to a request's signal and never removes it, so listeners pile up on a
// signal that several requests share.
// Delete this file once the SDK removes its listeners.

/** A signal that aborts with `shared`, and takes one request's listener in its place. */
export function signalForOneRequest(shared: AbortSignal): AbortSignal {
  return AbortSignal.any([shared]);
}
