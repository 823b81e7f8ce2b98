// What a chat page's server pulls from Temporal while several tabs watch one long turn. It is a part of `fleet`.
import { chatHandler } from 'durable-claude/http';
import { agentsOf, OURS } from '../contenders';
import { TOOL } from '../contenders/settings';
import { atMost, figure, MB, table, type Report } from '../report/figures';
import { startMeter } from '../rig/meter';
import type { Rig } from '../rig/rig';
import { ANSWER, lookUp, promptOf, type Task } from '../task';
import type { Plan } from './section';

const TABS = 10;

export async function page(rig: Rig, { quick }: Plan): Promise<Report> {
  const steps = quick ? 8 : 80;
  const name = `${steps} steps of 20 KB and ${TABS} tabs`;
  const meter = await startMeter((await rig.restart()).port);
  rig.defer(() => meter.close());
  const worker = await rig.startWorker(OURS);
  const task = await rig.task({ steps, bytes: 20_000, holdAt: steps / 2 });
  const handler = chatHandler({
    agents: agentsOf({ ...worker, client: await rig.connect(meter.address) }),
    agent: 'bench',
    authorize: () => ({ id: task.id }),
    visibleTools: [TOOL.name],
  });

  const { fromServer, value } = await meter.during(() => rig.measure(name, worker, () => watch(rig, handler, task)));
  const shown = value.value;
  const expected = Array.from({ length: steps }, (_, index) => lookUp({ step: index + 1, bytes: task.bytes }));
  for (const text of shown) {
    if (![...expected, ANSWER].every((each) => text.includes(each))) throw new Error('A tab missed part of the turn.');
  }
  const turnBytes = steps * task.bytes;
  return {
    text: table([
      {
        "A page's server": name,
        "The turn's results, MB": figure(turnBytes / MB),
        'MB from Temporal': figure(fromServer / MB),
        'MB to the tabs': figure(shown.reduce((sum, text) => sum + Buffer.byteLength(text), 0) / MB),
      },
    ]),
    targets: [atMost(`Bytes that a page's server pulls, ${name}`, fromServer / turnBytes, 2, "times the turn's size")],
  };
}

/** One tab sends the message. Half of the tabs watch from the start, and the others join halfway. Gives what each got. */
async function watch(rig: Rig, handler: (request: Request) => Promise<Response>, task: Task): Promise<string[]> {
  const tabs: Promise<string>[] = [];
  async function open(path: string, init?: RequestInit): Promise<void> {
    const response = await handler(new Request(`http://127.0.0.1/api/chat${path}`, init));
    if (response.status !== 200) throw new Error(`A tab got status ${response.status}: ${await response.text()}`);
    tabs.push(response.text());
  }
  const joinUpTo = (count: number): Promise<unknown> =>
    Promise.all(Array.from({ length: count - tabs.length }, () => open(`/${task.id}/stream`)));

  const message = { id: 'first', role: 'user', parts: [{ type: 'text', text: promptOf(task) }] };
  const body = JSON.stringify({ id: task.id, message });
  await open('', { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  await joinUpTo(TABS / 2);
  await rig.mock.call('reached', task.id, task.holdAt!);
  await joinUpTo(TABS);
  await rig.mock.call('release', task.id);
  return Promise.all(tabs);
}
