// Calls into a TypeScript file that runs as a process of its own. The other end is answer-calls.ts.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import type { Call, Handlers, ProcessCalls, Return } from './answer-calls';

const JITI = join(dirname(require.resolve('jiti/package.json')), 'lib', 'jiti-cli.mjs');

type Calls<Own> = Own & ProcessCalls;

export class Child<Own extends Handlers> {
  private readonly process: ChildProcess;
  private readonly exited: Promise<unknown>;
  private readonly waiting = new Map<number, (answer: Return) => void>();
  private calls = 0;

  constructor(
    private readonly file: string,
    env: NodeJS.ProcessEnv,
  ) {
    // DBOS sets off a warning in its PostgreSQL driver at every launch.
    const execArgv = ['--no-deprecation'];
    this.process = fork(JITI, [file], { env, execArgv, serialization: 'advanced', stdio: ['ignore', 2, 2, 'ipc'] });
    this.process.on('message', (answer: Return) => this.waiting.get(answer.id)?.(answer));
    this.exited = once(this.process, 'exit').then(() => {
      for (const [id, settle] of this.waiting) settle({ id, error: 'The process ended.' });
    });
  }

  call<Name extends keyof Calls<Own> & string>(
    name: Name,
    ...args: Parameters<Calls<Own>[Name]>
  ): Promise<Awaited<ReturnType<Calls<Own>[Name]>>> {
    const id = ++this.calls;
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ value, error }) => {
        this.waiting.delete(id);
        if (error === undefined) resolve(value as never);
        else reject(new Error(`${name} in ${this.file}: ${error}`));
      });
      this.process.send({ id, name, args } satisfies Call, (error) => error && reject(error));
    });
  }

  async kill(): Promise<void> {
    this.process.kill('SIGKILL');
    await this.exited;
  }
}
