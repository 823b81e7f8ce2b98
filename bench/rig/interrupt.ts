import type { Contender, Worker } from '../contenders/contender';
import type { Settings } from '../contenders/settings';
import type { Task } from '../task';
import type { Measured, Rig } from './rig';

/**
 * Kills a worker while Claude is answering it, halfway through the task, and has a second worker finish. The value
 * is the seconds from the kill until the step after the interrupted one reaches Claude.
 */
export async function interrupt(
  rig: Rig,
  contender: Contender,
  shape: Pick<Task, 'steps' | 'bytes'>,
  settings?: Partial<Settings>,
): Promise<Measured<number> & { task: Task; survivor: Worker }> {
  const victim = await rig.startWorker(contender, settings);
  const survivor = await rig.loadWorker(contender, victim.settings);
  const holdAt = Math.floor(shape.steps / 2);
  const task = await rig.task({ ...shape, holdAt });
  const { rejoin } = contender;

  const finished = rig.finish(victim, task);
  await Promise.race([rig.mock.call('reached', task.id, holdAt), finished]);
  if (!rejoin) await survivor.process.call('serve');
  const measured = await rig.measure(`${shape.steps - holdAt} steps after a kill`, survivor, async () => {
    const killedAt = performance.now();
    await victim.process.kill();
    await rig.mock.call('release', task.id);
    if (rejoin) await survivor.process.call('serve');
    const ended = rejoin ? rig.finish(survivor, task, rejoin) : finished;
    await Promise.race([rig.mock.call('reached', task.id, holdAt + 1), ended]);
    const seconds = (performance.now() - killedAt) / 1000;
    await ended;
    return seconds;
  });
  return { ...measured, task, survivor };
}
