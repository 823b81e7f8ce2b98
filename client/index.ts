export type {
  Approval,
  ConversationState,
  Decision,
  Holdup,
  Status,
  SubAgentSource,
  TurnEvent,
  TurnResult,
  Waiting,
} from '../protocol/public';
export { AgentError } from '../protocol/agent-error';
export type { AgentErrorCode } from '../protocol/agent-error';
export type { Content, Message } from '../protocol/messages';
export type { Recording } from '../protocol/recording';
export type { CallRecord, StepRecord, TurnRecord } from '../protocol/turns';
export type { Usage } from '../protocol/usage';
export { AgentClient } from './agent-client';
export type { Conversation } from './conversation';
export type { ConversationSummary } from './listing';
export type { Turn } from './turn';
export type { WaitOptions } from './waiting';
