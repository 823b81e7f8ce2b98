// What clients read, and what they may rely on.
import type { Workflow } from './workflow';
import { check, isSame, type World } from './world';

export function readOutcome(workflow: Workflow, id: string) {
  const [head, ...lines] = workflow.archived.turnView({ name: 'turn', id });
  check(lines.length <= 1, 'A message has two outcomes', id);
  return { head, outcome: lines[0] };
}

export class Reader {
  private readonly outcomes = new Map<string, string>();
  private followed?: any;
  private cursor = 0;

  constructor(private readonly world: World) {}

  /** Reading must change nothing, and never throw. */
  look(): void {
    const { random, top, ids } = this.world;
    const id = random.pick([...ids]);
    if (random.chance(0.5)) this.follow();
    else if (id && random.chance(0.8)) this.noteOutcome(id);
    else
      top.read(
        random.pick([
          { name: 'state' },
          { name: 'transcript', from: 0, withHead: true },
          { name: 'request', turnId: id, step: 1 },
          { name: 'turn', id, eventsAfter: 0, subAgents: true },
        ]),
      );
  }

  checkAtEnd(): void {
    const { top, ids, words, readWords } = this.world;
    for (const id of ids) {
      const outcome = this.noteOutcome(id);
      check(outcome, 'A message has no outcome', id);
      check(
        outcome.type !== 'result' || !words.has(id) || readWords.has(words.get(id)),
        'Claude never saw a message that it answered',
        id,
      );
    }
    if (!this.followed) return;
    this.follow();
    const [followed, turns] = [this.followed.all, top.archived.turns()];
    const differs = turns.findIndex((turn, index) => !isSame(turn, followed[index]));
    check(differs < 0 && followed.length === turns.length, 'Following the log gives other turns', [
      followed.at(differs),
      turns.at(differs),
    ]);
  }

  private noteOutcome(id: string) {
    const { head, outcome } = readOutcome(this.world.top, id);
    const key = `${id} ${head?.reuses}`;
    const [before, now] = [this.outcomes.get(key), outcome && (outcome.failure?.code ?? outcome.type)];
    check(!before || before === now || (now === 'forgotten' && head.freed), "A message's outcome changed", [
      id,
      before,
      now,
    ]);
    if (now) this.outcomes.set(key, now);
    return outcome;
  }

  /** It begins at the log's start, or with the turns so far. */
  private follow(): void {
    const { engine, random, top } = this.world;
    let after =
      this.followed || top.state.log.wholeAfter > 0 || this.world.hasLongTexts || random.chance(0.3)
        ? this.cursor
        : undefined;
    this.followed ??= new engine.Turns();
    for (let hasMore = true; hasMore;) {
      const { entries, ...head } = top.archived.page({ after });
      for (const entry of entries) this.followed.add(entry);
      this.cursor = after = head.cursor;
      hasMore = head.hasMore;
    }
  }
}
