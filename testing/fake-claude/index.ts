export { fault, reply } from './script';
export type { FakeRequest, ReplyOptions, Script, Scripted } from './script';
export { startFakeClaude } from './server';
export type { FakeClaude, FakeClaudeOptions, RecordedRequest } from './server';
