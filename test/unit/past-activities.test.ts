import { withPastActivities } from '../../dist/past/activities';

function adapt(name, value) {
  const activity = jest.fn(async (_request) => ({ value: { ...value } }));
  return { activity, adapted: withPastActivities({ [name]: activity } as any) as any };
}

test('a request of 0.1.0 matches nothing cached, and leaves its latest message to the workflow', async () => {
  const { activity, adapted } = adapt('claudeAgent.ask', { type: 'rejected' });
  expect(await adapted['claudeAgent.ask']({ length: 3 })).toEqual({ value: { type: 'rejected' } });
  await adapted['claudeAgent.ask']({ length: 3 });
  const [[first], [second]] = activity.mock.calls;
  expect(first.repair).toEqual({ freshFrom: 2, own: [2], rejections: 0 });
  expect(first.definitionMark).not.toBe(second.definitionMark);
});

test('0.2.0 is told that a rejection is final, under either name', async () => {
  const { activity, adapted } = adapt('claudeAgent.ask', { type: 'rejected' });
  const request = { length: 1, definitionMark: '', repair: { freshFrom: 0, own: [0], rejections: 1 } };
  for (const name of ['claudeAgent.ask', 'claudeAgent.checkedAsk'])
    expect(await adapted[name](request)).toEqual({ value: { type: 'rejected', final: true } });
  expect(activity.mock.calls).toEqual([[request], [request]]);
});

test.each([
  [undefined, undefined, 'summary'],
  [undefined, 100, 'blocked'],
  [{ offset: 0, key: 'summary' }, 100, 'summary'],
])('a request for the part %j of a summary that goes on at %j gets: %s', async (part, next, type) => {
  const { adapted } = adapt('claudeAgent.summarize', { type: 'summary', next });
  expect(await adapted['claudeAgent.summarize']({ part })).toMatchObject({ value: { type } });
});
