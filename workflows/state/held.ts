/** Values that are too large for an activity's input. The activity reads them by a query while it runs. */
export class Held {
  private readonly json = new Map<string, string>();

  /** Returns the same promise, and so adds no await. */
  until<T>(activity: Promise<T>, key: string, value: unknown): Promise<T> {
    this.json.set(key, JSON.stringify(value));
    const release = (): boolean => this.json.delete(key);
    activity.then(release, release);
    return activity;
  }

  /** The same with one await more, for the places where 0.1.0 had it. See CONTRIBUTING.md. */
  async untilAfter<T>(activity: Promise<T>, key: string, value: unknown): Promise<T> {
    return await this.until(activity, key, value);
  }

  jsonOf(key: string): string | undefined {
    return this.json.get(key);
  }
}
