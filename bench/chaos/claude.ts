// A fake Claude that follows the plan. It finds its place in the plan from each request, so a repeated request gets an
// equivalent answer.
import { fault, reply, startFakeClaude, type FakeClaude, type FakeRequest } from 'durable-claude/testing';
import type { Attempt, Ledger } from './ledger';
import { customersIn, newStamp, stampsIn } from './names';
import type { ClaudeFault, Plan } from './plan';

type Answer = ReturnType<typeof reply.text>;

const FAULTS: Record<ClaudeFault, (text: string) => Answer> = {
  '429': () => fault.status(429, { headers: { 'retry-after-ms': '300' } }),
  '529': () => fault.status(529),
  'cut stream': (text) => fault.cut(text, { holdMs: 200 }),
  'silent stream': (text) => fault.silence(text),
};

export async function startClaude(plan: Plan, ledger: Ledger): Promise<FakeClaude> {
  const faults = new Map(plan.claudeFaults);

  function answer({ messages }: FakeRequest): Answer {
    const place = placeOf(messages);
    const stamp = newStamp();
    // The script is called as its request arrives, so that one is the newest.
    const attempt = JSON.parse(claude.requests.at(-1)?.headers['x-attempt'] as string) as Attempt;
    const [customers, saw] = [customersIn(messages), stampsIn(messages)];
    ledger.write({ type: 'effect', by: 'Claude', place, attempt, stamp, customers, saw });

    const text = `${place} ${stamp}`;
    const kind = faults.get(place);
    if (kind) {
      faults.delete(place);
      ledger.write({ type: 'fault', kind, target: place });
      return FAULTS[kind](text);
    }
    const calls = (plan.steps.get(place)?.calls ?? []).map(({ tool, place, ms, chars, flaky }) => ({
      name: tool,
      input: tool === 'helper' ? { task: place } : { place, ms, chars, flaky },
    }));
    // Thinking is signed over all that came before it, so the fake rejects a request whose transcript or prompt has
    // changed.
    return reply.calls(calls, { text, thinking: 'Let me see.', chunkChars: 24, chunkDelayMs: 25 });
  }

  const claude: FakeClaude = await startFakeClaude({ script: answer, record: false });
  return claude;
}

/** A message's text is its place in the plan. */
function placeOf(messages: FakeRequest['messages']): string {
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && typeof content === 'string');
  const replies = messages.slice(start).filter(({ role }) => role === 'assistant');
  return `${messages[start]?.content as string}/s${replies.length + 1}`;
}
