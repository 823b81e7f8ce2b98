// A recorded conversation as a test. The fake Claude says what Claude said, people decide as they did, and the
// user's tools really run.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentClient, CallRecord, Conversation, ConversationState, TurnRecord } from '../client';
import { blocksOf, canonicalJson, describeContent, isThinking, textOf } from '../protocol/messages';
import type { Content, Message, ResultContent } from '../protocol/messages';
import { DENIAL_STARTS, WAKE_UP_START } from '../protocol/notices';
import { checkRecording, turnsOf, type RecordedStep, type RecordedTurn, type Recording } from '../protocol/recording';
import { fault, reply, type FakeClaude, type FakeRequest } from './fake-claude';
import type { Scripted, ScriptedBlock } from './fake-claude/script';

const POLL_MS = 50;

export interface PlayedBack {
  /** The new conversation, which is still open. */
  chat: Conversation;
  /** The turns of the new conversation. */
  turns: TurnRecord[];
  /** The calls whose results are not the recorded ones. */
  changed: (Pick<CallRecord, 'tool' | 'input' | 'result' | 'isError'> & { recorded?: ResultContent })[];
}

export interface PlayBackOptions {
  /** For a recording that has none, or to replace it. */
  agent?: string;
  /** For a recording that has none, or to replace it. */
  context?: unknown;
}

interface Stage {
  agents: AgentClient;
  claude: FakeClaude;
  advance(this: void, ms: number): Promise<void>;
  /** The first agent that the harness serves. */
  defaultAgent: string;
}

type Calls = Map<string, RecordedStep['calls'][number]>;

export async function playBack(
  stage: Stage,
  given: Recording | Message[],
  options: PlayBackOptions = {},
): Promise<PlayedBack> {
  const recording = checkRecording(given);
  const turns = turnsOf(recording);
  const calls: Calls = new Map(
    turns.flatMap(({ steps }) => steps.flatMap((step) => step.calls)).map((each) => [each.call.id, each]),
  );
  const { agent = turns[0]?.agent ?? recording.agent ?? stage.defaultAgent, context = recording.context } = options;
  const messages = recording.messages.slice(0, turns[0]?.from);
  const chat = stage.agents.conversation(agent, { id: `play-back-${randomUUID()}`, context, messages });

  for (const turn of turns) {
    const steps = [...turn.steps];
    let ranOut = false;
    stage.claude.play(async (request) => {
      const other = answerToOthers(request, calls);
      const step = other === undefined && steps.shift();
      if (step) for (const { content } of step.steering) await chat.send(content, { steer: true });
      ranOut ||= step === undefined;
      return other ?? (step ? replyOf(step) : fault.silence());
    });
    const id = await begin(stage, chat, turn, (recording.messages[turn.from] as Message).content);
    for (
      let latest;
      (latest = (await chat.turns({ limit: 5 })).find((each) => each.id === id))?.endedAt === undefined;
    ) {
      // The recorded turn was stopped or failed here.
      if (ranOut) await chat.turn(id).stop();
      if (latest) await answerWaits(chat, await chat.state(), turn, calls);
      await sleep(POLL_MS);
    }
    // A turn that asked nothing has met something wrong with the agent or the context.
    if (steps.length === turn.steps.length) await chat.turn(id).result();
  }
  const played = turns.length > 0 ? await chat.turns() : [];
  return { chat, turns: played, changed: changedCalls(played, calls) };
}

/** The recording has no sub-agent's steps, so a sub-agent gives its recorded answer at once. */
function answerToOthers({ system, messages }: FakeRequest, calls: Calls): Scripted | undefined {
  if (textOf(system as Content).startsWith('You summarise')) return 'A summary of the earlier messages.';
  const task = messages.length === 1 ? textOf(messages[0]?.content) : undefined;
  const asking = task && [...calls.values()].find(({ call }) => (call.input as { task?: unknown }).task === task);
  return asking ? describeContent(asking.result?.content) : undefined;
}

function replyOf({ reply: { content } }: RecordedStep): Scripted {
  const blocks = blocksOf(content).filter((block) => !isThinking(block));
  const isPaused = blocks.at(-1)?.type === 'server_tool_use';
  return reply.blocks(blocks as ScriptedBlock[], isPaused ? { stopReason: 'pause_turn' } : {});
}

/** Returns the turn's id. */
async function begin(stage: Stage, chat: Conversation, turn: RecordedTurn, content: Content): Promise<string> {
  if (turn.origin === 'user') return (await chat.send(turn.hasNote ? blocksOf(content).slice(0, -1) : content)).id;
  const [notice, ...outcome] = blocksOf(content);
  const heading = textOf(notice && [notice]);
  const waiting = (await chat.state()).waiting.find(({ callId }) => heading.includes(`(${callId})`));
  if (!waiting) throw new Error(`The recorded turn ${turn.id} brings the outcome of a call that does not wait now.`);
  if (waiting.kind === 'timer') await stage.advance(Date.parse(waiting.expiresAt ?? '') - Date.now() + 1);
  else await settle(chat, waiting.id, outcome as ResultContent, heading.includes('has failed.'));
  return waiting.id;
}

async function answerWaits(
  chat: Conversation,
  state: ConversationState,
  turn: RecordedTurn,
  calls: Calls,
): Promise<void> {
  for (const { id, callId } of state.approvals) {
    const { verdict, by, reason, input } = turn.decisions?.[callId] ?? {};
    const result = calls.get(callId)?.result;
    const wasDenied = !result || DENIAL_STARTS.some((start) => describeContent(result.content).startsWith(start));
    if (verdict ? verdict === 'approved' : !wasDenied) await chat.approve(id, { by, reason, input });
    else await chat.deny(id, { by, reason });
  }
  for (const { id, callId, background } of state.waiting) {
    const { content = 'The recording ends here.', is_error: isError = false } = calls.get(callId)?.result ?? {
      is_error: true,
    };
    if (!background) await settle(chat, id, content, isError);
  }
}

/** A result that is not a string was recorded as its JSON, and only the tool's schema can tell which this was. */
async function settle(chat: Conversation, id: string, content: ResultContent, isError: boolean): Promise<unknown> {
  const text = describeContent(content);
  if (isError) return chat.reject(id, text.replace(/^The call was rejected: /, ''));
  return chat.resolve(id, text).catch(() => chat.resolve(id, JSON.parse(text)));
}

/** A sub-agent's answer comes from the recording, and a wake-up's result holds today's date. */
function isFromUsersTool({ conversationId, result }: CallRecord): boolean {
  return conversationId === undefined && !describeContent(result).startsWith(WAKE_UP_START);
}

function changedCalls(turns: TurnRecord[], calls: Calls): PlayedBack['changed'] {
  return turns
    .flatMap(({ steps }) => steps.flatMap((step) => step.calls))
    .filter(isFromUsersTool)
    .flatMap(({ id, tool, input, result, isError }) => {
      const recorded = calls.get(id)?.result;
      const isSame =
        canonicalJson(blocksOf(result)) === canonicalJson(blocksOf(recorded?.content)) &&
        isError === !!recorded?.is_error;
      return !recorded || isSame ? [] : [{ tool, input, result, isError, recorded: recorded.content }];
    });
}
