import { writeFile } from 'node:fs/promises';
import type { Briefing } from './agent';

export interface Report {
  briefings: (Briefing & { topic: string })[];
  failures: { topic: string; reason: string }[];
}

/** The application's own activity. A real one might send mail. */
export async function publish(day: string, report: Report): Promise<string> {
  const file = `briefing-${day}.json`;
  await writeFile(file, JSON.stringify(report, null, 2));
  return file;
}
