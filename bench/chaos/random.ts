import { createHash } from 'node:crypto';

/** Numbers that follow from the seed alone. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  /** From `min` to `max`, both included. */
  between(min: number, max: number): number {
    const digest = createHash('sha256').update(`${this.seed} ${this.drawn++}`).digest();
    return min + (digest.readUInt32BE() % (max - min + 1));
  }

  oneIn(odds: number): boolean {
    return this.between(1, odds) === 1;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.between(0, rest.length - 1), 1));
  }

  /** Deals the items in shuffled rounds, so that a few draws bring every kind. */
  dealer<T>(round: readonly T[]): () => T {
    const deck: T[] = [];
    return () => {
      if (deck.length === 0) deck.push(...this.shuffled(round));
      return deck.pop() as T;
    };
  }
}
