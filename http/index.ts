export { chatHandler } from './chat-handler';
export type { ChatAccess, ChatHandlerOptions } from './options';
export type { ChatData, ChatMessage, ChatMetadata } from './ui-messages';
