import type { Upgrade } from '../../protocol/public';
import type { CommonOptions } from '../options';
import { hasLongRunningWorker } from '../pollers';
import { resumeCommand, serve } from '../serving';
import { chooseAgent } from '../source';
import { existingTarget } from '../target';
import { note, printJson } from '../terminal/output';
import { isInTurn } from '../waits';

export async function upgradeCommand(id: string, options: CommonOptions & Upgrade): Promise<void> {
  const target = await existingTarget(id, options);
  const { session, taskQueue, conversation } = target;
  const { agent, context } = options;
  if (agent !== undefined && session.source) await chooseAgent(session.source, agent);
  // After an agent was renamed, the file has only the new name.
  await serve({ ...target, agent: agent ?? target.agent }, 'definition');
  const { changed } = await conversation.upgrade({ agent, context });
  if (options.json) printJson({ id, changed });
  const what = `the current definition${agent ? ` of ${agent}` : ''}${context === undefined ? '' : ' and that context'}`;
  note(`${id} ${changed ? 'has adopted' : 'already had'} ${what}.`);
  if (isInTurn(await conversation.state()) && !(await hasLongRunningWorker(session, taskQueue))) {
    note(`Its turn is unfinished. To go on: ${resumeCommand(target)}`);
  }
}
