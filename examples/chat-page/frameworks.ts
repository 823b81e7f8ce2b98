import { getRequestListener } from '@hono/node-server';
import express, { type Express } from 'express';

export function onExpress(handler: (request: Request) => Promise<Response>): Express {
  // #region express
  const app = express();
  app.all('/api/chat{/*rest}', getRequestListener(handler, { overrideGlobalObjects: false }));
  app.use(express.json()); // after the handler, which reads its own body
  // #endregion
  return app;
}
