// From `kill -9` to progress on a second worker.
import { figure, median, spread, table, type Report } from '../report/figures';
import { interrupt } from '../rig/interrupt';
import type { Rig } from '../rig/rig';
import { bar, interleave, type Plan } from './section';

const TIMEOUT_SECONDS = 3;
const ALLOWANCE_SECONDS = 2.5;

/** The floor asks Claude nothing, and local tools change nothing about a request to Claude. */
const NOTICED_BY: Record<string, string> = {
  ours: `${TIMEOUT_SECONDS} s heartbeat timeout`,
  textbook: `${TIMEOUT_SECONDS} s heartbeat timeout`,
  vercel: `${TIMEOUT_SECONDS} s limit on a reply`,
  dbos: 'relaunched at once',
};

export async function recovery(rig: Rig, { contenders, repeats, quick }: Plan): Promise<Report> {
  const entrants = contenders.filter(({ name }) => name in NOTICED_BY);
  const shape = { steps: quick ? 4 : 20, bytes: 2000 };
  const results = await interleave(entrants, repeats, async (contender) => {
    const { value, task, survivor } = await interrupt(rig, contender, shape, { timeoutMs: TIMEOUT_SECONDS * 1000 });
    await survivor.process.kill();
    return { seconds: value, repeats: (await rig.mock.call('progress', task.id)).repeats };
  });

  const rows = results.map(({ entrant, samples }) => ({
    contender: entrant,
    times: samples.map(({ seconds }) => seconds),
    repeated: Math.max(...samples.map((sample) => sample.repeats)),
  }));
  const cells = rows.map(({ contender, times, repeated }) => ({
    Contender: contender.label,
    'Seconds to the next step': spread(times),
    'Recovery starts with': NOTICED_BY[contender.name]!,
    'Requests repeated, at most': figure(repeated),
  }));
  return {
    text: table(cells),
    targets: [
      {
        measure: `\`kill -9\` to progress on a second worker, with a ${NOTICED_BY.ours}`,
        value: median(rows.find(({ contender }) => contender.name === 'ours')?.times ?? []),
        bound: 'at most',
        limit: TIMEOUT_SECONDS + ALLOWANCE_SECONDS,
        unit: 's',
      },
    ],
    panels: [
      {
        title: 'Seconds from kill -9 to the next step (less is better)',
        bars: rows.map(({ contender, times }) => bar(contender, median(times), NOTICED_BY[contender.name])),
      },
    ],
  };
}
