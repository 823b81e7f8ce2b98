import { afterTest, eventually } from '../support';

export const grpcError = (code, details) =>
  Object.assign(new Error(details), { code, details, metadata: { get: () => [] } });

/** Watches one of the client's requests to Temporal until the test ends. */
export function watchRequests(client, method) {
  const spy = jest.spyOn(client.workflowService, method);
  afterTest(() => spy.mockRestore());
  return spy;
}

/** Takes the next workflow task, as a worker would. */
export const takeTask = (client, name) =>
  client.withDeadline(Date.now() + 45_000, () =>
    client.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name } }),
  );

/** The next such request reaches Temporal, `meanwhile` runs, and then the connection breaks. */
export function loseNextAnswer(client, method, meanwhile?) {
  const send = client.workflowService[method].bind(client.workflowService);
  watchRequests(client, method).mockImplementationOnce(async (request) => {
    await send(request);
    await meanwhile?.();
    throw grpcError(14, 'Connection dropped');
  });
}

/** Reads events in the background, and lets the test look at those that have come. */
export function follow(turn, options?) {
  const events = [];
  const ended = (async () => {
    for await (const event of turn.events(options)) events.push(event);
    return events;
  })();
  return { events, ended, until: (type) => eventually(() => events.some((event) => event.type === type), 15_000) };
}
