// Temporal's worker takes any 5 s stall inside workflow code for an endless loop and interrupts it. Node can crash when
// such code is interrupted (nodejs/node#38503). SDK 1.28 reads an option for this limit, but leaves it out of
// `WorkerOptions`.
// Move the option to the worker's other defaults, and delete this file, once the SDK declares it.

export const LONGER_ISOLATE_TIMEOUT = { isolateExecutionTimeout: '60s' };
