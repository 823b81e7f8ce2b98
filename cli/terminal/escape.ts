// Each character is escaped by itself, so a control sequence is harmless however it is split into chunks. The ranges
// cover line separators and the overrides that reorder text, but not the direction marks that Arabic and Hebrew need.
const CONTROL = /(?![\n\t])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes control characters as JSON does, so that printed JSON keeps its value. */
export function printable(text: string): string {
  return text.replace(CONTROL, spell);
}

export function oneLine(text: string, maxChars = Infinity): string {
  const line = text.replace(/[\r\n\t]+/g, ' ');
  return line.length > maxChars ? `${line.slice(0, maxChars).toWellFormed()}...` : line;
}

/** One word of a POSIX shell command. */
export function shellWord(word: string): string {
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  if (printable(oneLine(word)) === word) return `'${word.replaceAll("'", `'\\''`)}'`;
  const bytes = (char: string): string => Buffer.from(char).toString('hex').replace(/../g, '\\x$&');
  return `$'${word.replace(/[^\w .-]/gu, bytes)}'`;
}

function spell(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
