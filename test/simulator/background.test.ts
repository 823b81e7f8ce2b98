import { checkUpdate } from '../../dist/workflows/engine';
import { Stage } from './stage';

const APPROVAL = { type: 'needs_approval', background: true };
const WAIT = { type: 'wait', kind: 'external', input: {}, maxChars: 100, background: true };

const refusalOf = ({ state }: Stage, name, payload) =>
  checkUpdate(state, { type: 'update', request: name, name, payload })?.code;

test('a stop withdraws the approval that its own turn asked for, and no earlier one', () => {
  const chat = new Stage();
  chat.send('one');
  const earlier = chat.call('payLater', APPROVAL);
  chat.reply();
  const { approvals } = chat.status;
  chat.send('two');
  const own = chat.call('payLater', APPROVAL);
  expect(chat.status.approvals.map(({ id }) => id)).toEqual([earlier, own]);
  chat.signal('stop');
  chat.wait();

  expect([chat.status.status, chat.status.approvals]).toEqual(['needs_approval', approvals]);
  expect(refusalOf(chat, 'approve', { id: own })).toBe('unknown_approval');
  chat.update('approve', { id: earlier });
  expect(chat.running('tool').input.key).toBe(earlier);
  chat.finish('tool', { type: 'result', content: 'Paid' });
  expect(chat.transcript.at(-1).content.at(-1).text).toBe('Paid');
  expect([chat.running('ask') !== undefined, chat.running('tool')]).toEqual([true, undefined]);
});

test('a call is withdrawn by a stop of the turn that began it, and Claude is told', () => {
  const chat = new Stage();
  chat.send('one');
  const id = chat.call('form', WAIT);
  chat.reply([{ type: 'tool_use', id: 'held', name: 'plain', input: {} }], { stopReason: 'tool_use' });
  expect(chat.status.waiting).toMatchObject([{ id }]);
  chat.signal('stop', { turnId: 'one' });
  expect([chat.outcomeOf('one'), chat.outcomeOf(id)]).toEqual(['stopped', 'stopped']);
  expect(refusalOf(chat, 'resolve', { id, value: 'Signed' })).toBe('already_decided');
  chat.send('two');
  expect(chat.running('ask')).toBeDefined();
  expect(JSON.stringify(chat.transcript)).toMatch(/withdrawn and will have no outcome: form/);
});
