// `wrapCall`.
import type { Hooks } from '../../agent/types';
import type { ToolOutcome } from '../../protocol/internal/activities';

/** What the tool returned, or what the workflow must do before the call can go on. */
export type Progress = { value: unknown } | { outcome: ToolOutcome };

type WrapCall = NonNullable<Hooks['wrapCall']>;

/**
 * An activity cannot wait for days. So when the call must wait, the promise from the hook's `next` never settles, and
 * a later activity runs the hook again. A rejection would do too, but the hook might catch it.
 */
export function wrapped(
  hook: WrapCall,
  call: Parameters<WrapCall>[0],
  proceed: () => Promise<Progress>,
): () => Promise<Progress> {
  return () =>
    new Promise((resolve, reject) => {
      // However often the hook calls `next`, the tool runs once.
      let inner: Promise<Progress> | undefined;
      const next = (): Promise<unknown> => {
        const value = (inner ??= proceed()).then((progress) =>
          'value' in progress ? progress.value : new Promise(() => resolve(progress)),
        );
        // If the hook does not await this, the error is reported below.
        value.catch(() => undefined);
        return value;
      };
      const run = async (): Promise<Progress> => {
        const value = await hook(call, next);
        if (value === undefined) return (inner ??= proceed());
        await inner?.catch(() => undefined);
        return { value };
      };
      run().then(resolve, reject);
    });
}
