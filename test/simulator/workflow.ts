// Plays the driver for one workflow: the conversation, or a sub-agent.
import { tokensOf } from './agents';
import { Archived } from './archive';
import { checkCall, checkRequest } from './effect-checks';
import { checkCompletion, checkTask } from './state-checks';
import { check, overTheWire, type World } from './world';

/** A rollover may cut these short, since doing them twice does no harm. */
const HARMLESS = new Set(
  ['turnEnded', 'notify', 'checkAnswer', 'checkBatch', 'openStore', 'writePart', 'writeHead'].map(
    (name) => `claudeAgent.${name}`,
  ),
);

export class Workflow {
  state;
  hasNews = true;
  completion?: any;
  /** What Temporal has under way: the effect that began each, and what has happened to it since. */
  jobs: any[] = [];
  /** What to do with each open update's answer. */
  readonly updates = new Map<string, (answer) => void>();
  /** The tokens that it must have counted, and those that came so late that it may have. */
  readonly tokens = { due: 0, late: 0 };
  readonly reported = new Map<string, number>();
  readonly archived = new Archived(this);
  /** A summary has been made since the last request. */
  summarizedIn?: string;

  constructor(
    readonly world: World,
    readonly id: string,
    input,
    readonly parent?: Workflow,
  ) {
    this.state = world.engine.begin(this.newRun(), input, world.now);
    world.workflows.push(this);
  }

  deliver(event): void {
    if (this.completion) return;
    this.world.trace.push([`${this.id} <`, event]);
    this.world.engine.apply(this.state, event, this.world.now);
    this.hasNews = true;
    this.mayReload();
  }

  signal(name: string, payload?: unknown): void {
    this.deliver({ type: 'signal', signal: { name, payload }, id: 'random', historyBytes: 0 });
  }

  /** Says whether the validator let it in. */
  update(request: string, name: string, payload: unknown, onAnswer: (answer) => void = () => {}): boolean {
    const event = { type: 'update', request, name, payload };
    if (this.completion || this.world.engine.checkUpdate({ ...this.state, now: this.world.now }, event)) return false;
    this.updates.set(request, onAnswer);
    this.deliver(event);
    return true;
  }

  read(view): any[] {
    return this.world.engine.readView(this.state, view).lines.map((line) => JSON.parse(line));
  }

  count(usage, isLate = false): void {
    this.tokens[isLate ? 'late' : 'due'] += tokensOf(usage);
  }

  get isDue(): boolean {
    return !this.completion && (this.hasNews || this.state.alarm?.at <= this.world.now);
  }

  /** One workflow task. */
  runTask(): void {
    if (this.world.trace.length >= this.world.storeFrom && !this.state.store) this.deliver({ type: 'store' });
    this.hasNews = false;
    if (this.world.mayArchive) this.archived.witness();
    const effects = this.world.engine.next(this.state, this.world.now);
    check(
      effects.at(-1)?.type !== 'rollOver' || !effects.some(({ type }) => type === 'activity'),
      'A job began only to be cut short by a rollover',
    );
    if (this.world.mayArchive) this.archived.witness();
    for (const effect of effects) {
      if (effect.type === 'log') continue;
      this.world.trace.push([`${this.id} >`, effect]);
      this.issue(effect);
    }
    if (!this.hasNews && !this.completion) checkTask(this);
    this.mayReload();
  }

  terminate(): void {
    this.end({ terminated: true });
  }

  private issue(effect): void {
    switch (effect.type) {
      case 'answer': {
        const onAnswer = this.updates.get(effect.request);
        check(onAnswer, 'An update got a second answer');
        this.updates.delete(effect.request);
        return onAnswer(effect);
      }
      case 'cancel': {
        // It may have ended in this very task.
        const job = this.jobs.find((each) => each.effect.job === effect.job);
        if (job) job.cancelledAt ??= this.world.now;
        return;
      }
      case 'rollOver':
        return this.rollOver();
      case 'complete':
        checkCompletion(this, effect);
        return this.end(effect);
      default:
        return this.start(effect);
    }
  }

  private start(effect): void {
    const job: any = { effect };
    if (effect.name === 'claudeAgent.ask') job.request = checkRequest(this, effect.input);
    if (effect.name === 'claudeAgent.summarize')
      check(this.summarizedIn !== `${this.state.turn.number}`, 'A summary followed another, with no request between');
    if (effect.name === 'claudeAgent.tool') {
      job.call = effect.input.call ?? this.read({ name: 'held', key: effect.input.key })[0];
      checkCall(this, effect.input.key, job.call);
    }
    // Some attempts read their part at once, and others only as they end.
    if (effect.name === 'claudeAgent.writePart' && effect.job % 2 === 0) job.lines = this.read({ name: 'part' });
    if (effect.type === 'signal') job.payload = overTheWire(effect.payload);
    if (effect.workflowType === 'flow') checkCall(this, /flow-(.*)$/.exec(effect.workflowId)[1], { waiting: true });
    if (!this.completion) this.jobs.push(job);
  }

  private rollOver(): void {
    const { engine, random } = this.world;
    const isLost = ({ effect, call, cancelledAt }) =>
      cancelledAt === undefined && !HARMLESS.has(effect.name) && !call?.finished;
    check(!this.jobs.some(isLost), 'A rollover would lose a job', this.jobs.find(isLost)?.effect);
    check(!this.state.calls.some(({ collect }) => collect), "A rollover would lose a local tool's result");
    check(this.updates.size === 0, 'A rollover would lose an update');
    this.hasNews = true;
    // The driver gives up if its carrier is lost.
    if (random.chance(0.1)) this.state.hasGrown = undefined;
    else Object.assign(this, { jobs: [], state: engine.carryOn(engine.load(engine.save(this.state)), this.newRun()) });
  }

  private end(completion): void {
    for (const { child } of this.jobs) child?.deliver({ type: 'cancelled' });
    Object.assign(this, { completion, jobs: [] });
  }

  private mayReload(): void {
    const { engine, reloads } = this.world;
    if (reloads()) this.state = engine.load(engine.save(this.state));
  }

  private newRun() {
    return { workflowId: this.id, runId: this.world.fresh('run'), parentId: this.parent?.id, revision: 1 };
  }
}
