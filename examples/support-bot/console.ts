// Runs `durable-claude console` beside the shop, as you would in a terminal of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import type { Backend } from './backend';

const CLI = join(dirname(require.resolve('durable-claude/package.json')), 'dist', 'cli', 'main.js');

export async function startConsole(
  { env, taskQueue }: Backend,
  notice?: string,
): Promise<{ link: string; close(): Promise<unknown> }> {
  const flags = [
    '--agents',
    join(__dirname, 'agents.ts'),
    '--task-queue',
    taskQueue,
    ...(notice ? ['--notice', notice] : []),
  ];
  const child = spawn(process.execPath, [CLI, 'console', ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(child, 'close');
  process.once('exit', () => child.kill());
  let output = '';
  const link = await new Promise<string>((resolve, reject) => {
    child.stderr.on('data', (text) => {
      const found = /Console: (\S+)\n/.exec((output += text))?.[1];
      if (found) resolve(found);
    });
    void closed.then(() => reject(new Error(`The console did not start. ${output}`)));
  });
  return { link, close: () => (child.kill(), closed) };
}
