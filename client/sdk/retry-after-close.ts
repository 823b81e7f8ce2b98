// In Temporal SDK 1.28, a connection retries a failed request from a timer that neither an abort nor `close` cancels.
// If the connection has closed by then, the timer throws where nothing can catch it.
// Delete this file once the SDK cancels that timer.
import type { ConnectionOptions } from '@temporalio/client';

/** Connection options that leave out the SDK's retry interceptor. `AgentClient` retries by itself. */
export const WITHOUT_SDK_RETRIES: ConnectionOptions = { interceptors: [] };
