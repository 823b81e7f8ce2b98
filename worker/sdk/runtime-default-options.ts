// Temporal's runtime shuts down with its last connection, and the next one reuses its options. In between,
// `Runtime.install` succeeds again and drops those options. In SDK 1.28 the only sign of them is
// `Runtime.defaultOptions`, which the SDK keeps for its own use.
// Delete this file once the SDK can say whether a runtime was configured, or throws on the second install.
import { Runtime } from '@temporalio/worker';

/** Whether this process has installed a runtime with options, even one that has since shut down. */
export function isRuntimeConfigured(): boolean {
  return Object.keys(Runtime.defaultOptions).length > 0;
}
