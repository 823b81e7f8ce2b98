import { allHandlersFinished, condition, defineSignal, proxyActivities, setHandler } from '@temporalio/workflow';
import { WorkflowStream } from '@temporalio/workflow-streams/workflow';
import { plainLoop, type Effects } from '../contenders/plain-loop';
import { RETRY } from '../contenders/settings';

/** The textbook loop. A stream ends with its workflow, so this one waits until its subscriber has read the end. */
export async function streams(prompt: string): Promise<string> {
  const stream = new WorkflowStream();
  let isRead = false;
  setHandler(defineSignal('read'), () => void (isRead = true));
  const activities = proxyActivities<Effects>({ startToCloseTimeout: '10m', heartbeatTimeout: '10s', retry: RETRY });
  const answer = await plainLoop(prompt, activities);
  stream.topic<null>('text').publish(null);
  await condition(() => isRead && allHandlersFinished());
  return answer;
}
