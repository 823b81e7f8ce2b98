/** The same seed gives the same numbers. */
export class Random {
  constructor(private seed: number) {}

  /** Mulberry32. */
  fraction(): number {
    let bits = (this.seed = (this.seed + 0x6d2b79f5) | 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(share: number): boolean {
    return this.fraction() < share;
  }

  /** `true` or nothing, as the wire has its flags. */
  flag(share: number): true | undefined {
    return this.chance(share) || undefined;
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.fraction() * items.length)];
  }

  /** Leaving most things out of each schedule makes the rest meet more often. */
  some<T>(items: readonly T[], share: number): T[] {
    const chosen = items.filter(() => this.chance(share));
    return chosen.length > 0 ? chosen : [this.pick(items)];
  }
}
