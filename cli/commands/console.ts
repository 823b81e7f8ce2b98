import { exit, onSignal } from '../lifetime';
import { serveConsole, type ConsoleFlags } from '../serve-console';
import { openSession } from '../session';
import { sourceOf } from '../target';
import { breakLine, note } from '../terminal/output';

export async function consoleCommand(options: ConsoleFlags): Promise<void> {
  // Here `--port` is the console's, and not the embedded server's.
  const { port: _, ...common } = options;
  const session = await openSession(common, await sourceOf(options));
  onSignal(() => {
    breakLine();
    void exit(0);
  });
  note(`Temporal: ${session.connectionOptions.address}, namespace ${session.namespace}`);
  await serveConsole(session, options);
  await new Promise(() => {});
}
