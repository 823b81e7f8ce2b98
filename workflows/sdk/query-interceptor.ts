// The SDK answers its own queries, such as those of Temporal's UI, without running any of a workflow's code. Only an
// interceptor sees them, and only a bundle can install one. Delete this file together with `late-query.ts`.
import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';
import { noteQueryWithoutPosition } from './late-query';

export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    {
      activate(input, next) {
        // Our readers send the position as a second argument.
        const queries = input.activation.jobs?.flatMap(({ queryWorkflow }) => queryWorkflow ?? []) ?? [];
        if (queries.some((query) => !query.arguments?.[1])) noteQueryWithoutPosition();
        next(input);
      },
    },
  ],
});
