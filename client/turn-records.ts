// Puts a turn together from what the workflow has logged about it and from its messages in the transcript.
import type { CallFacts, MessageFacts, Place, StepFacts, TurnFacts } from '../protocol/internal/turn-facts';
import { blocksOf, citationsOf, isCall, isResult, replyText } from '../protocol/messages';
import type { Block, Content, Message } from '../protocol/messages';
import type { Decision } from '../protocol/public';
import type { CallRecord, StepRecord, TurnRecord } from '../protocol/turns';

type Placed = Place & { message: Message };
type Result = Pick<CallRecord, 'result' | 'isError'>;

export function toTurnRecord(facts: TurnFacts, placed: Placed[], decisions: Map<string, Decision>): TurnRecord {
  const { messages, steps, handedOffBy: _, ...rest } = facts;
  const contentOf = ({ id, hasNote, content }: MessageFacts): Content => {
    const sent = placed.find(({ messageId }) => messageId === id)?.message.content;
    if (content !== undefined || sent === undefined) return content ?? '';
    const startsWithNotice = id === facts.id && facts.origin !== 'user';
    if (!hasNote && !startsWithNotice) return sent;
    const own = blocksOf(sent).slice(startsWithNotice ? 1 : 0, hasNote ? -1 : undefined);
    return own.length === 1 && own[0]?.type === 'text' ? own[0].text : own;
  };
  const [own, ...steering] = messages;
  const replies = new Map(placed.map(({ step, message }) => [step, blocksOf(message.content)]));
  const results = resultsIn(placed);
  const toStepRecord = ({ replied, shown, calls, request: _request, usage = {}, ...step }: StepFacts): StepRecord => {
    const blocks = replies.get(step.number) ?? [];
    const toCallRecord = (call: Pick<CallRecord, 'id' | 'tool' | 'input' | 'server'>): CallRecord => {
      const known: CallFacts | undefined = calls?.find(({ id }) => id === call.id);
      const decision = decisions.get(known?.idempotencyKey ?? '');
      return { ...call, ...known, ...results.get(call.id), ...(decision && { decision }) };
    };
    return {
      ...step,
      ...(shown ?? replyText(blocks)),
      citations: citationsOf(blocks),
      calls: callsIn(blocks).map(toCallRecord),
      usage,
      ...(!replied && { unfinished: true }),
    };
  };
  return {
    ...rest,
    message: own ? contentOf(own) : '',
    ...(steering.length > 0 && {
      steering: steering.map((each) => ({ id: each.id, message: contentOf(each), beforeStep: each.beforeStep })),
    }),
    steps: steps.map(toStepRecord),
  };
}

function callsIn(blocks: Block[]): Pick<CallRecord, 'id' | 'tool' | 'input' | 'server'>[] {
  return blocks.flatMap((block) => {
    const isServerCall = block.type === 'server_tool_use' || block.type === 'mcp_tool_use';
    if (!isCall(block) && !isServerCall) return [];
    return [{ id: block.id, tool: block.name, input: block.input, ...(isServerCall && { server: true as const }) }];
  });
}

function resultsIn(placed: Placed[]): Map<string, Result> {
  const results = new Map<string, Result>();
  for (const block of placed.flatMap(({ message }) => blocksOf(message.content))) {
    if (isResult(block)) results.set(block.tool_use_id, { result: block.content ?? '', isError: !!block.is_error });
    else if ('tool_use_id' in block) results.set(block.tool_use_id, serverResult(block));
  }
  return results;
}

function serverResult({ content, is_error }: { content?: unknown; is_error?: boolean }): Result {
  // The ciphertext is long, and means something only to the API.
  const result = JSON.stringify(content ?? null, (key, value: unknown) =>
    key.startsWith('encrypted_') ? undefined : value,
  );
  const type = (content as { type?: string } | undefined)?.type;
  return { result, isError: is_error ?? type?.endsWith('_error') ?? false };
}
