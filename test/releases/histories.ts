import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

const FOLDER = join(__dirname, '../histories');

export const files = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.json.gz'))
  .sort();

export const readHistory = (file) => JSON.parse(gunzipSync(readFileSync(join(FOLDER, file))).toString());

const decode = ({ payloads }) => JSON.parse(Buffer.from(payloads[0].data, 'base64').toString());

/** The input of a recorded run, and the pages of state that it got from its carrier. */
export function recorded(file) {
  const { events } = readHistory(file);
  const results = events
    .flatMap((event) => event.activityTaskCompletedEventAttributes?.result ?? [])
    .filter(({ payloads }) => payloads[0].data)
    .map(decode);
  return {
    input: decode(events[0].workflowExecutionStartedEventAttributes.input),
    pages: results.filter((result) => result && 'size' in result),
  };
}
