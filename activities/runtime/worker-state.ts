import type { Agent } from '../../agent/types';
import type { Channel } from '../../protocol/channel';
import type { Definition } from '../../protocol/internal/definition';
import type { ClaudeClient } from '../claude/client';
import type { RequestLimiter } from '../claude/request-limiter';
import type { TranscriptCache } from './transcript-cache';

/** What the activities of one worker share. */
export interface WorkerState extends Pick<Definition, 'rollover' | 'searchAttributes' | 'sealed'> {
  agents: ReadonlyMap<string, Agent>;
  claude: () => ClaudeClient;
  cache: TranscriptCache;
  limiter: RequestLimiter;
  heartbeatIntervalMs?: number;
  channel?: Channel;
  /** The channel or, without one, a stand-in that reaches only this process. */
  stopHints: Channel;
}
