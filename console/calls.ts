// Everything that the app can ask of the server. Each is a POST of JSON to /api/NAME, and answers with JSON or events.
import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { AgentError, type Content, type Conversation, type Message } from '../client';
import { toolsWithEffects } from '../http/effects';
import { HttpError } from '../http/errors';
import { turnsFrom } from '../http/snapshot';
import { readAttachment } from '../input/attachment';
import { parseTypedJson } from '../input/json';
import { checkMessage } from '../protocol/input-checks';
import { blocksOf, isCall, textOf } from '../protocol/messages';
import { cutText } from '../protocol/pages';
import { asTest } from './as-test';
import { changeAll } from './change-all';
import { followConversation } from './follow';
import { Inbox } from './inbox';
import { Filter, Listing } from './listing';
import type { ConsoleOptions } from './options';
import { replayConversation } from './replaying';
import { readStep } from './step';

export interface Call<Input = never, Output = unknown> {
  /** `--read-only` allows only reads. */
  kind: 'read' | 'change';
  /** Throws if the body is not this call's input. */
  accept(body: unknown): (signal: AbortSignal) => Output;
  /** Never set. It gives the app the input's type. */
  input?: (input: Input) => void;
}

export type Calls = ReturnType<typeof createCalls>;

/** A conversation that is started with no title takes the start of its first message. */
const TITLE_CHARS = 80;

const id = z.string().min(1);
const count = z.int().positive();

const message = z.custom<Content>().check(({ value, issues }) => {
  const problem = checkMessage(value);
  if (problem) issues.push({ code: 'custom', message: problem.message, input: value });
});

/** The page repeats it when it tries a message again. */
const firstMessageId = id.default(randomUUID);

/** What a person typed comes as text, since the browser would round a long number or drop a repeated key in silence. */
const json = z.string().transform((text, { issues }) => {
  try {
    return parseTypedJson(text);
  } catch (error) {
    issues.push({ code: 'custom', message: (error as Error).message, input: text });
    return z.NEVER;
  }
});

const callOf =
  (kind: Call['kind']) =>
  <Shape extends z.ZodRawShape, Output>(
    shape: Shape,
    run: (input: z.output<z.ZodObject<Shape>>, signal: AbortSignal) => Output,
  ): Call<z.input<z.ZodObject<Shape>>, Output> => ({
    kind,
    accept(body) {
      const { data, error } = z.strictObject(shape).safeParse(body);
      if (!error) return (signal) => run(data, signal);
      throw new HttpError(400, error.issues.map(({ path, message: why }) => [...path, why].join(': ')).join('; '));
    },
  });
const read = callOf('read');
const change = callOf('change');

// oxlint-disable-next-line typescript/explicit-function-return-type -- The app's types are inferred from it.
export function createCalls(options: ConsoleOptions) {
  const { agents, knownAgents, readOnly, user, notice, namespace, workflowsUrl, agentsFile } = options;
  const listing = new Listing(options);
  const inbox = new Inbox(options);
  const chat = (input: { id: string }): Conversation => agents.get(input.id);

  return {
    about: read({}, () => ({ knownAgents, readOnly, user, notice, namespace, workflowsUrl, agentsFile })),
    list: read({ filter: Filter, cursor: id.optional() }, ({ filter, cursor }) => listing.page(filter, cursor)),
    inbox: read({ limit: z.int().nonnegative() }, ({ limit }) => inbox.read(limit)),
    follow: read({ id }, (input, signal) => followConversation(chat(input), options, signal)),
    turns: read({ id, before: id.optional(), limit: count }, ({ before, limit, ...input }, signal) =>
      chat(input).turns({ before, limit, signal, timeout: '30s' }),
    ),
    step: read({ id, turnId: id, step: count }, ({ turnId, step, ...input }, signal) =>
      readStep(chat(input), turnId, step, { signal, timeout: '30s' }),
    ),
    effects: read({ id, turnId: id }, async (input, signal) => {
      const wait = { signal, timeout: '30s' } as const;
      return toolsWithEffects(agents, chat(input), await turnsFrom(chat(input), input.turnId, wait), wait);
    }),
    attachment: read({ name: id, base64: z.string() }, ({ name, base64 }) =>
      readAttachment({ name, bytes: Buffer.from(base64, 'base64') }),
    ),
    export: read({ id }, (input, signal) => chat(input).export({ signal, timeout: '1m' })),
    asTest: read({ id }, async (input, signal) =>
      asTest(await chat(input).export({ history: false, signal, timeout: '1m' }), agentsFile),
    ),

    start: change(
      {
        agent: id,
        context: json.optional(),
        owner: id.optional(),
        title: id.optional(),
        message,
        messageId: firstMessageId,
      },
      async (input) => {
        const { agent, message: first, context, owner } = input;
        const title = input.title ?? (cutText(textOf(first).trim(), TITLE_CHARS) || undefined);
        const ownership = { title, ...(owner !== undefined && { owner }) };
        const started = agents.conversation(agent, { ...ownership, context, id: idFor(agent, input) });
        await started.send(first, { messageId: input.messageId });
        return started.id;
      },
    ),
    fork: change({ id, before: id.optional(), message, messageId: firstMessageId }, async (input) => {
      const { before, message: first } = input;
      const [recording, { owner, title, ...state }] = await Promise.all([
        chat(input).export({ history: false }),
        chat(input).state(),
      ]);
      const turn = recording.turns?.findLast((each) => each.id === before);
      if (before !== undefined && !turn)
        throw new AgentError({ code: 'forgotten', message: 'That turn is not in the transcript.' });
      const agent = turn?.agent ?? state.agent;
      const messages = withoutOpenCalls(recording.messages.slice(0, turn?.from));
      const copy = { context: recording.context, messages, title, ...(owner !== undefined && { owner }) };
      const fork = (await options.clientBeside(input.id)).conversation(agent, { ...copy, id: idFor(agent, input) });
      await fork.send(first, { messageId: input.messageId });
      return fork.id;
    }),
    send: change({ id, messageId: id, message, mode: z.enum(['queue', 'steer', 'replace']) }, async (input) => {
      const { messageId, mode } = input;
      const replace = mode === 'replace' ? messageId : undefined;
      await chat(input).send(input.message, { messageId, steer: mode === 'steer' || undefined, replace });
    }),
    regenerate: change({ id, turnId: id }, async ({ turnId, ...input }) => {
      await chat(input).regenerate(turnId);
    }),
    stop: change({ id, turnId: id }, (input) => chat(input).turn(input.turnId).stop()),
    resume: change({ id }, (input) => chat(input).resume()),
    upgrade: change({ id }, (input) => chat(input).upgrade()),
    close: change({ id }, (input) => chat(input).close()),
    delete: change({ id }, async (input) => {
      await chat(input).delete();
      inbox.forget(input.id);
    }),
    changeAll: change({ action: z.enum(['resume', 'upgrade']), filter: Filter }, ({ action, filter }, signal) =>
      changeAll(options, action, filter, signal),
    ),
    replay: change({ id, maxTokens: count }, (input, signal) =>
      replayConversation(chat(input), options, input.maxTokens, signal),
    ),

    approve: change({ id, key: id, input: json.optional() }, ({ key, input, ...rest }) =>
      inbox.decide(chat(rest), key, (own) => own.approve(key, { by: user, input })),
    ),
    deny: change({ id, key: id, reason: id.optional() }, ({ key, reason, ...rest }) =>
      inbox.decide(chat(rest), key, (own) => own.deny(key, { by: user, reason })),
    ),
    resolve: change({ id, key: id, value: json }, async ({ key, value, ...rest }) =>
      inbox.noteAnswer(key, 'resolved', await chat(rest).resolve(key, value)),
    ),
    reject: change({ id, key: id, reason: id }, async ({ key, reason, ...rest }) =>
      inbox.noteAnswer(key, 'rejected', await chat(rest).reject(key, reason)),
    ),
  };
}

/** A call that still runs or waits belongs to the original, and a transcript cannot hold it without its result. */
function withoutOpenCalls(messages: Message[]): Message[] {
  return blocksOf(messages.at(-1)?.content).some(isCall) ? messages.slice(0, -1) : messages;
}

/** The same request gives the same id, so a try whose answer was lost does not leave a second conversation. */
function idFor(agent: string, request: object): string {
  return `${agent}-${createHash('sha256').update(JSON.stringify(request)).digest('hex').slice(0, 12)}`;
}
