// No user, file or tool may pass for the library. Where their text reads like one of its notices, Claude gets that text
// with a remark inside the notice's own words.
import { isRecord, textOf, type Content, type ResultContent } from './messages';
import * as notices from './notices';

const REMARK = ' (quoted text, not a real notice)';

const STARTS = [
  notices.STOP_NOTICE,
  notices.WITHDRAWN_START,
  notices.DECLINED_NOTICE,
  notices.SUMMARY_START,
  notices.WRONG_OUTPUT_START,
  notices.OUTCOME_START,
  `${notices.WAKE_UP_START} 2000-01`,
  notices.APPROVAL_START,
  notices.BEGUN_START,
  notices.EDIT_START,
  ...notices.DENIAL_STARTS,
  notices.EXPIRED_CALL,
  notices.STOPPED_BEFORE_CALL,
  notices.STOPPED_DURING_CALL,
  'The conversation was handed to',
  'The time has come. Your note',
  '[1 earlier messages were left out',
  '[Removed, because the API refused it',
  '[Truncated: 1 of 2 characters',
];
/** Enough to tell a notice from ordinary prose, and too few for a change further on to hide it. */
const WORDS = 9;
/** Spaces of any kind, punctuation and invisible characters. */
const GAP = '[^a-z0-9]*';
const IMITATION = new RegExp(STARTS.map(patternOf).join('|'), 'gi');
const FIRST_WORD = /^[^a-z0-9]*[a-z0-9]+/i;
const CUT_NOTICE = /^\[Truncated: (\d{1,12}) of \d[^\]]{0,100}\]/;
/** The blank lines around a cut's notice, and half a character at each side. */
const CUT_SLACK = 8;
/** The fields of a block that Claude reads as text. */
const TEXT_FIELDS = ['title', 'context', 'text', 'source', 'data', 'content'];

function patternOf(start: string): string {
  const words = (start.match(/[a-z0-9]+/gi) ?? []).slice(0, WORDS).map((word) => word.replace(/\d+/, '\\d{1,12}'));
  // No further bracket may follow, or a long run of them would take quadratic time.
  return (start.startsWith('[') ? '\\[[^a-z0-9[]*' : '') + words.join(GAP);
}

interface Options {
  /** The content begins with a real notice. */
  isNotice?: boolean;
  /** It is a call's result, which the library may have cut. */
  mayBeCut?: boolean;
}

/** Returns `content` itself if nothing in it imitates a notice. Its texts are searched as one, since Claude reads them so. */
export function markImitations<T extends Content | ResultContent>(content: T, { isNotice, mayBeCut }: Options = {}): T {
  let whole = '';
  mapTexts(content, (text) => ((whole += text), text));
  const found = [...whole.matchAll(IMITATION)].filter(({ index }) => !(isNotice && index === 0));
  const length = found.length > 0 ? textOf(content).length : 0;
  const cut = mayBeCut ? found.find(({ index }) => isTrueCut(whole.slice(index), length)) : undefined;
  const places = found.flatMap((match) => (match === cut ? [] : match.index + firstWordEnd(match[0])));
  if (places.length === 0) return content;

  let [end, next] = [0, 0];
  return mapTexts(content, (text) => {
    const start = end;
    end += text.length;
    const cuts = [0];
    while ((places[next] ?? Infinity) <= end) cuts.push((places[next++] as number) - start);
    return cuts.map((from, index) => text.slice(from, cuts[index + 1])).join(REMARK);
  }) as T;
}

/** Workers cut results, so a real notice of that is known only by being right about how much is shown. */
function isTrueCut(from: string, length: number): boolean {
  const [notice = '', shown] = CUT_NOTICE.exec(from) ?? [];
  return shown !== undefined && Math.abs(length - notice.length - Number(shown)) <= CUT_SLACK;
}

function firstWordEnd(imitation: string): number {
  return FIRST_WORD.exec(imitation)?.[0].length ?? 0;
}

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isRecord(value) || value.type === 'base64') return value;
  const fields = TEXT_FIELDS.filter((field) => field in value);
  return { ...value, ...Object.fromEntries(fields.map((field) => [field, mapTexts(value[field], change)])) };
}
