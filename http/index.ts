export { chatHandler } from './chat-handler';
export type { ChatAccess, ChatHandlerOptions } from './options';
export type { ChatData, ChatMetadata } from './ui-messages';
