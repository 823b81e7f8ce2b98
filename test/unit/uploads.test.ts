import { chatHandler } from 'durable-claude/http';
import { publicProblem } from '../../dist/http/errors';

const hex = (digits) => Buffer.from(digits, 'hex');
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const ROW = 'Zoë;12 €';
const WINDOWS_1252 = hex('5a6feb3b31322080');
const pdf = (body) => Buffer.from(`%PDF-1.7\n${body}\n%%EOF\n`);

/** Gives the block that the conversation is sent, or the refusal. */
async function upload(filename, mediaType, bytes, url = `data:${mediaType};base64,${bytes.toString('base64')}`) {
  const send = jest.fn().mockRejectedValue(new Error('Far enough'));
  const agents: any = { conversation: () => ({ send }) };
  const handler = chatHandler({ agents, agent: 'test', authorize: () => ({ id: 'a' }), onError() {} });
  const message = { id: 'm', role: 'user', parts: [{ type: 'file', filename, mediaType, url }] };
  const headers = { 'content-type': 'application/json' };
  const body = JSON.stringify({ id: 'a', message });
  const response = await handler(new Request('http://127.0.0.1/api/chat', { method: 'POST', headers, body }));
  return send.mock.calls[0]?.[0][0] ?? `${response.status} ${await response.text()}`;
}

test.each([
  ['UTF-8 with a mark', 'text/csv', Buffer.from(`\ufeff${ROW}`), ROW],
  ['UTF-16 with a mark', 'text/csv', utf16(ROW), ROW],
  ['big-endian UTF-16', 'text/csv', utf16(ROW).swap16(), ROW],
  ['a mark that differs from its charset', 'text/csv;charset=windows-1252', utf16(ROW), ROW],
  ['declared Windows-1252', 'text/csv; charset="Windows-1252"', WINDOWS_1252, ROW],
  ['declared Shift JIS', 'text/plain;charset=shift_jis', hex('93fa967b'), '日本'],
  ['no media type', '', Buffer.from('# Notes'), '# Notes'],
  ['the type of JSON', 'application/json', Buffer.from('{"a":1}'), '{"a":1}'],
  ['the type that Windows gives a CSV', 'application/vnd.ms-excel', Buffer.from(ROW), ROW],
  ['the first letters of a bitmap', 'text/plain', Buffer.from('BMW;3'), 'BMW;3'],
])('text with %s is read as it was written', async (_, mediaType, bytes, data) => {
  expect(await upload('a', mediaType, bytes)).toEqual({
    type: 'document',
    title: 'a',
    source: { type: 'text', media_type: 'text/plain', data },
  });
});

test('a charset can be declared in the data URL alone', async () => {
  const url = `data:text/csv;charset=windows-1252;base64,${WINDOWS_1252.toString('base64')}`;
  expect(await upload('a.csv', 'text/csv', WINDOWS_1252, url)).toMatchObject({ source: { data: ROW } });
});

test.each([
  ['image/jpeg', 'image/png', hex('ffd8ffe000104a464946')],
  ['image/png', 'image/jpg', hex('89504e470d0a1a0a0000')],
  ['image/gif', undefined, Buffer.from('GIF89a\x01\0\x01\0')],
  ['image/webp', 'image/jpeg', Buffer.from('RIFF\x10\0\0\0WEBPVP8 ')],
  ['application/pdf', 'application/octet-stream', pdf('<< /Length 16 >>\nstream\n/Encrypt 5 0 R\nendstream')],
])('the bytes say that a file is %s, though its label is %s', async (media_type, label, bytes) => {
  expect((await upload('a', label, bytes)).source).toEqual({
    type: 'base64',
    media_type,
    data: bytes.toString('base64'),
  });
});

test.each([
  ['excel.csv', 'text/csv', WINDOWS_1252, /^415 "excel.csv" is not UTF-8 text.*save it as UTF-8/],
  ['wide.csv', 'text/csv', Buffer.from('a;b', 'utf16le'), /^415 "wide.csv" is not UTF-8 text/],
  ['odd.csv', 'text/csv;charset=klingon', WINDOWS_1252, /^415 "odd.csv" .*"klingon", which is unknown/],
  ['phone.jpg', 'image/jpeg', Buffer.from('\0\0\0\x18ftypheic'), /^415 "phone.jpg" is not .*JPEG/],
  ['empty.txt', 'text/plain', Buffer.alloc(0), /^415 "empty.txt" is empty/],
  ['empty.pdf', 'application/pdf', Buffer.alloc(0), /^415 "empty.pdf" is empty/],
  ['blank.txt', 'text/plain', utf16('\r\n'), /^415 "blank.txt" is empty/],
  ['a.pdf', 'application/pdf', pdf('trailer << /Root 1 0 R /Encrypt 5 0 R >>'), /^415 "a.pdf" .*password/],
  ['b.pdf', '', pdf('<<>>stream\nx\nendstream <</Type/XRef/Encrypt<</V 5>>>>stream\nx'), /^415 "b.pdf" .*password/],
  ['big.txt', 'text/plain', Buffer.alloc(7 * 2 ** 20, '\n.'), /^413 "big.txt" is too large/],
  ['big.pdf', 'application/pdf', pdf(' '.repeat(7 * 2 ** 20)), /^413 "big.pdf" is too large/],
])('%s is refused by name, with the cause', async (name, mediaType, bytes, refusal) => {
  expect(await upload(name, mediaType, bytes)).toMatch(refusal);
});

test('an empty file is told from a bad URL, also as older browsers write it', async () => {
  expect(await upload('a.txt', '', undefined, 'data:')).toBe('415 "a.txt" is empty.');
  expect(await upload('a.txt', '', undefined, 'blob:a')).toMatch(/^400 "a.txt" needs an https URL/);
});

test.each([
  ['messages.0.content.0.pdf.source.base64.data: The PDF specified is password protected.', /^A PDF is protected/],
  ['messages.0.content.0.pdf.source.base64.data: A maximum of 100 PDF pages may be provided.', /more pages/],
  ['messages.0.content.0: the file is corrupt', /^A file could not be read/],
  ['tools.0.name: is reserved', /^Something went wrong/],
])('when the API says "%s", the user is told the cause in our words', (message, told) => {
  expect(publicProblem({ code: 'rejected', message }).message).toMatch(told);
});
