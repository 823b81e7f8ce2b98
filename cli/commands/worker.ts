import type { WorkerOptions } from '../options';
import { serveAgents } from '../serve-agents';

export function workerCommand(options: WorkerOptions): Promise<void> {
  return serveAgents(options);
}
