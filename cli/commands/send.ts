import { AgentError, type Conversation } from '../../client';
import { UsageError } from '../errors';
import { readPrompt } from '../input';
import { conversationFor, readHistoryFor } from '../messaging';
import type { StartOptions } from '../options';
import { isServed } from '../pollers';
import { warnIfUnserved } from '../serving';
import { commandLine, openSession } from '../session';
import { announce, anyTarget, sourceOf } from '../target';
import { note, printJson } from '../terminal/output';

interface SendOptions extends StartOptions {
  messageId?: string;
  steer?: boolean;
}

export async function sendCommand(id: string, words: string[], options: SendOptions): Promise<void> {
  const message = await readPrompt(words);
  if (!message) throw new UsageError('Give a message, as an argument or on standard input.');
  const target = await anyTarget(await openSession(options, await sourceOf(options)), { ...options, id }, 'store');
  const conversation = conversationFor(target, options, await readHistoryFor(target, options));
  // Temporal would store a message with the wrong context, and the conversation would then drop it.
  if (target.stage !== 'new' && options.context !== undefined && (await isServed(target.session, target.taskQueue)))
    await refuseOtherContext(conversation);
  const turn = await conversation.send(message, { messageId: options.messageId, steer: options.steer });

  if (options.json) printJson({ id, messageId: turn.id });
  announce(target);
  note(`Stored. To see the answer: ${commandLine(target.session, 'watch', [id], { '--message-id': turn.id })}`);
  await warnIfUnserved(target);
}

/** A worker that is slow to answer must not keep the message from being stored. */
async function refuseOtherContext(conversation: Conversation): Promise<void> {
  await conversation.turns({ limit: 1, timeout: '5s' }).catch((error: unknown) => {
    if (error instanceof AgentError && error.code === 'context_mismatch') throw error;
  });
}
