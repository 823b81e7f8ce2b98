// oxlint-disable-next-line no-restricted-imports -- The client reads durations with this, and so has loaded it already.
import { msToNumber, type Duration } from '@temporalio/common';
import type { AgentClient, TurnRecord, WaitOptions } from '../client';

/** The conversation that a request may use. */
export interface ChatAccess {
  /** The conversation's id. Make it from the user's id and the browser's `chatId`. */
  id: string;
  /** The agent's context. Take it from the session. It must be the same for every request of one chat. */
  context?: unknown;
  /**
   * A conversation that has another owner, or none, is refused, so `id` can be the browser's own. To reach one that
   * began with no owner, leave this out.
   */
  owner?: string;
  /** What a list shows for a new conversation. A function gets the text of the message that starts it. */
  title?: string | ((text: string) => string);
}

type Refusal = undefined | null | false;

/** The options of `chatHandler`. */
export interface ChatHandlerOptions {
  /** The client through which it reaches conversations. */
  agents: AgentClient;
  /** The name of the agent that answers. */
  agent: string;
  /** Called for every request, with the id that the browser chose. Returning nothing answers 401. */
  authorize: (request: Request, chatId: string) => ChatAccess | Refusal | Promise<ChatAccess | Refusal>;
  /** Default: `/api/chat`. */
  basePath?: string;
  /** The page's major version of `ai`. Only 7 can take back the text of a reply that is retried. Default: 6. */
  aiVersion?: 6 | 7;
  /** The tools whose calls the end user may approve or deny. Default: none. */
  approvableTools?: readonly string[];
  /** The external tools whose results the page may give. Default: none. */
  browserTools?: readonly string[];
  /** Whether the end user may edit and regenerate. Default: true. */
  allowRewind?: boolean;
  /**
   * Adds fields to a reply's metadata, such as the turn's usage. The names in `ChatMetadata` are the handler's, and
   * its values win: `status`, `origin`, `step`, `startedAt`, `error` and `compacted`.
   */
  metadata?: (turn: TurnRecord) => Record<string, unknown> | undefined;
  /** Where your application serves a file that Claude's code made. Without it, such files are not shown. */
  fileUrl?: (fileId: string) => string;
  /** How long a request waits for Temporal or a worker before it answers 503. Default: 10 seconds. */
  timeout?: WaitOptions['timeout'];
  /** Abort it when the server shuts down. Open streams then break, which tells their pages to reconnect. */
  signal?: AbortSignal;
  /** Gets the errors that the end user is not shown. Default: `console.error`. */
  onError?: (error: unknown) => void;
}

const DEFAULTS = {
  basePath: '/api/chat',
  aiVersion: 6,
  approvableTools: [],
  browserTools: [],
  allowRewind: true,
  timeout: '10s',
  onError: (error) => console.error('chatHandler:', error),
} satisfies Partial<ChatHandlerOptions>;

type Defaulted = keyof typeof DEFAULTS;
export type Settings = Omit<ChatHandlerOptions, Defaulted> & Required<Pick<ChatHandlerOptions, Defaulted>>;

const isFunction = (value: unknown): boolean => typeof value === 'function';
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === 'string');

function isDuration(value: unknown): boolean {
  try {
    return msToNumber(value as Duration) >= 0;
  } catch {
    return false;
  }
}

const RULES: Record<keyof ChatHandlerOptions, [string, (value: unknown) => boolean]> = {
  agents: ['an AgentClient', (value) => isFunction((value as { conversation?: unknown } | undefined)?.conversation)],
  agent: ["an agent's name", (value) => typeof value === 'string' && value !== ''],
  authorize: ['a function that says which conversation a request may use', isFunction],
  basePath: ['a path that starts with "/"', (value) => typeof value === 'string' && value.startsWith('/')],
  aiVersion: ['6 or 7', (value) => value === 6 || value === 7],
  approvableTools: ["an array of tools' names", isNames],
  browserTools: ["an array of tools' names", isNames],
  allowRewind: ['true or false', (value) => typeof value === 'boolean'],
  metadata: ['a function', (value) => value === undefined || isFunction(value)],
  fileUrl: ['a function', (value) => value === undefined || isFunction(value)],
  timeout: ['a duration', isDuration],
  signal: ['an AbortSignal', (value) => value === undefined || value instanceof AbortSignal],
  onError: ['a function', isFunction],
};

export function settingsOf(options: ChatHandlerOptions): Settings {
  const given = Object.entries({ ...options }).filter(([, value]) => value !== undefined);
  const unknown = given.find(([name]) => !Object.hasOwn(RULES, name));
  if (unknown) throw new TypeError(`chatHandler has no option ${JSON.stringify(unknown[0])}.`);
  const settings = { ...DEFAULTS, ...Object.fromEntries(given) } as unknown as Settings;
  for (const [name, [wanted, holds]] of Object.entries(RULES))
    if (!holds(settings[name as keyof Settings])) throw new TypeError(`chatHandler's ${name} must be ${wanted}.`);
  return { ...settings, basePath: settings.basePath.replace(/\/+$/, '') };
}
