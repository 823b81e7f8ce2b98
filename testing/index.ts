export { checkChannel } from './conformance/channel';
export { checkStore } from './conformance/store';
export { fault, reply, startFakeClaude } from './fake-claude';
export type { FakeClaude, FakeRequest, Script } from './fake-claude';
export { startHarness } from './harness';
export type { Harness } from './harness';
export { replay } from './replay';
export type { ReplayReport } from './replay/report';
export { shareServer } from './share-server';
