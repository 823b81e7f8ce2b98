import { defineAgent, defineTool } from 'durable-claude';
import type { AgentClient } from 'durable-claude/client';
import { chatHandler, type ChatHandlerOptions } from 'durable-claude/http';
import { z } from 'zod';

export const travel = defineAgent({
  name: 'travel',
  tools: [
    defineTool({
      name: 'locate',
      description: "Asks the browser for the user's city.",
      input: z.object({}),
      external: { result: z.string() },
    }),
    defineTool({
      name: 'book',
      description: 'Books a taxi.',
      input: z.object({ city: z.string() }),
      approval: true,
      run: ({ city }) => `Booked in ${city}.`,
    }),
  ],
});

export function travelChat(
  agents: AgentClient,
  authorize: ChatHandlerOptions['authorize'],
): (request: Request) => Promise<Response> {
  // #region handler
  const handler = chatHandler({
    agents,
    agent: 'travel',
    authorize,
    basePath: '/api/travel',
    aiVersion: 7,
    approvableTools: ['book'], // the user confirms each booking
    browserTools: ['locate'], // the page gives the result
    fileUrl: (fileId) => `/files/${encodeURIComponent(fileId)}`,
  });
  // #endregion
  return handler;
}
