import { QueryNotRegisteredError } from '@temporalio/client';
import { queryWithPosition } from '../../dist/protocol/sdk/late-query';

test('a failed query is made again while the history moves, and three times where it stands still', async () => {
  const failure = new QueryNotRegisteredError('Failed', 3);
  const query = jest.fn().mockRejectedValue(failure);
  let length = 0;
  const locate = async () => ({ runId: 'run', historyLength: Math.min(++length, 6) });
  await expect(queryWithPosition(locate, query)).rejects.toBe(failure);
  expect(query.mock.calls.map(([seen]) => seen.historyLength)).toEqual([1, 2, 3, 4, 5, 6, 6, 6]);
});
