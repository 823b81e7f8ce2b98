// One record for every call that waits, with one queue of answers and one expiry. Only the top-level workflow takes
// answers, since that is the one that people and webhooks know. A sub-agent passes its waits up, and gets verdicts back.
import { idOf, type WaitRequest } from '../../../protocol/internal/waits';
import { formatBytes, MAX_WAITING_BYTES, MAX_WAITS } from '../../../protocol/limits';
import { pack } from '../../../protocol/pages';
import { errorResult } from '../../../protocol/results';
import type { JobEnd } from '../state/effects';
import { jobsOf, note, signal, startActivity, waitsUntil } from '../state/jobs';
import { record } from '../state/log';
import type { Call, Job, Wait } from '../state/parts';
import { definitionOf, parentOf, type State } from '../state/state';
import { storeValue } from '../state/texts';
import { hasHook } from '../turn/step';
import { considerAnswer } from './answer-queue';
import { decide, inputBytes, settle } from './end-wait';
import { isDoomed, subjectOf, waitOf } from './find';
import { onListed, onVerdict } from './verdicts';

const TOO_MANY = errorResult(
  `The call did not run: at most ${MAX_WAITS} calls can wait at once, with ${formatBytes(MAX_WAITING_BYTES)} of input in all.`,
);

/** For this agent's own call, or for one that the sub-agent `from` has passed up. */
export function beginWait(
  state: State,
  { turn, step }: Pick<Call, 'turn' | 'step'>,
  given: WaitRequest,
  from?: string,
): void {
  const wait: Wait = { request: withCaller(state, given), turn, step, from, answers: [] };
  const parentId = parentOf(state);
  if (!parentId && !hasRoomFor(state, wait))
    return onVerdict(state, wait, { id: idOf(given), verdict: 'rejected', result: TOO_MANY }, { isOwnEnd: true });
  state.waits.push(wait);
  if (parentId) {
    const { parcel, pages } = pack(wait.request, `wait-${idOf(given)}-${state.counter}`);
    for (const payload of pages) signal(state, parentId, { name: 'page', payload });
    return signal(state, parentId, { name: 'escalate', payload: { childId: state.run.workflowId, request: parcel } });
  }
  const { input, ...subject } = subjectOf(wait);
  const place = { turn, step, value: storeValue(state, input ?? null) };
  record(
    state,
    'kind' in subject ? { type: 'waiting', ...subject, ...place } : { type: 'approval', ...subject, ...place },
  );
  // The work starts only now, so no answer can come too early.
  if ('waiting' in given) onListed(state, wait);
}

/** The first agent on the way up that has `onApprovalRequest` is the one that announces an approval. */
function withCaller(state: State, request: WaitRequest): WaitRequest {
  if ('waiting' in request) return request;
  const { agent } = state.start;
  const hookOwner = request.hookOwner ?? (hasHook(state, 'onApprovalRequest') ? agent : undefined);
  return { approval: request.approval, agents: [...request.agents, agent], hookOwner };
}

/** The approvals that hold up a step are bounded by that step's reply. */
function hasRoomFor({ waits }: State, wait: Wait): boolean {
  const isLimited = (each: Wait): boolean => 'waiting' in each.request || subjectOf(each).background === true;
  const subjects = [...waits, wait].filter(isLimited).map(subjectOf);
  return !isLimited(wait) || (subjects.length <= MAX_WAITS && inputBytes(subjects) <= MAX_WAITING_BYTES);
}

export function advanceWaits(state: State): void {
  if (parentOf(state)) return;
  for (const wait of state.waits.slice()) {
    const { id, tool, expiresAt } = subjectOf(wait);
    if (isDoomed(state, wait)) continue;
    const isApproval = !('waiting' in wait.request);
    const [first] = wait.answers;
    const summary = `${isApproval ? 'Approval of' : 'Waiting for'} ${tool}`;
    // An answer that was stored while no worker ran goes before the expiry that passed meanwhile.
    if (first) considerAnswer(state, wait, first.answer);
    else if (expiresAt === undefined || waitsUntil(state, Date.parse(expiresAt), summary)) announce(state, wait);
    else if (isApproval) decide(state, wait, { id }, 'expired');
    else settle(state, wait, { id, verdict: 'expired' });
  }
}

function announce(state: State, wait: Wait): void {
  const { request, isAnnounced } = wait;
  if ('waiting' in request || isAnnounced) return;
  const { approval, agents, hookOwner } = request;
  if (jobsOf(state, 'announce').some(({ waitId }) => waitId === approval.id)) return;
  const key = `approval-${approval.id}`;
  startActivity(
    state,
    { type: 'announce', waitId: approval.id, held: { key, value: approval } },
    {
      name: 'claudeAgent.notify',
      input: { key, agents, hookOwner, context: state.start.context },
      summary: `Ask for approval of ${approval.tool}`,
      heartbeatTimeoutMs: definitionOf(state).heartbeatTimeoutMs,
    },
  );
}

export function onAnnounced(state: State, { waitId }: Job<'announce'>, end: JobEnd): void {
  Object.assign(waitOf(state, waitId) ?? {}, { isAnnounced: true });
  if ('failure' in end) note(state, 'error', 'onApprovalRequest failed for good', { approvalId: waitId });
}
