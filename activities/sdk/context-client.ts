// `Context.client` is experimental in Temporal SDK 1.28, which warns that its errors may differ from those of an
// ordinary client. We rely on its typed errors, its deadlines, and its use of the worker's data converter.
// Delete this file once the SDK marks it stable.
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';

/** A Temporal client on the connection of the worker that runs the current activity. */
export function activityClient(): Client {
  return Context.current().client;
}
