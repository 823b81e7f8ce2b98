import type { Message } from '../protocol/messages';
import type { Recording } from '../protocol/recording';
import type { ConversationWorkflow } from './conversation-workflow';
import type { Deadline } from './waiting';

export async function readTranscript(workflow: ConversationWorkflow, deadline: Deadline): Promise<Message[]> {
  return (await workflow.read<Message>(deadline, { name: 'transcript', from: 0 })) ?? [];
}

export async function readRecording(workflow: ConversationWorkflow, deadline: Deadline): Promise<Recording> {
  const [head, ...messages] =
    (await workflow.read<object>(deadline, { name: 'transcript', from: 0, withHead: true })) ?? [];
  return { id: workflow.id, ...head, messages: messages as Message[] };
}
