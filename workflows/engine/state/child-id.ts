import { byteLength, cutToBytes, MAX_WORKFLOW_ID_BYTES } from '../../../protocol/limits';

/** An agent's longest legal name. A host's workflow can ask for any name. */
const MAX_NAME_BYTES = 64;

/**
 * The workflow id of a child: `parent/name-unique`. If that is too long, the parent's part is cut and ends in `~`.
 * Several parents can then share that part, so `unique` must be random.
 */
export function childId(parentId: string, name: string, unique: string): string {
  const whole = `${parentId}/${name}-${unique}`;
  if (byteLength(whole) <= MAX_WORKFLOW_ID_BYTES) return whole;
  const end = `~/${cutToBytes(name, MAX_NAME_BYTES)}-${unique}`;
  return cutToBytes(parentId, MAX_WORKFLOW_ID_BYTES - byteLength(end)) + end;
}
