// Random edits to files in each encoding. The bytes are spelled out here, so that no codec checks itself.
import fc from 'fast-check';

const UNICODE = ['é', '上', '😀', '\u0A0A', '\u2028'];
const spelledBy = (encode) => Object.fromEntries(UNICODE.map((it) => [it, encode(it).toString('hex')]));
const utf16 = (text) => Buffer.from(text, 'utf16le');
const utf16be = (text) => utf16(text).swap16();

/** `encoding` is the flag's name for it, and `setting` the editor's. */
export const ENCODINGS = [
  { name: 'UTF-8', letters: spelledBy(Buffer.from) },
  { name: 'UTF-8 with a BOM', mark: 'efbbbf', letters: spelledBy(Buffer.from) },
  { name: 'UTF-16 LE', mark: 'fffe', ascii: utf16, letters: spelledBy(utf16) },
  { name: 'UTF-16 BE', mark: 'feff', ascii: utf16be, letters: spelledBy(utf16be) },
  {
    name: 'Windows-1252',
    encoding: 'windows-1252',
    setting: 'windows1252',
    letters: { é: 'e9', '™': '99', '€': '80' },
  },
  {
    name: 'Windows-1251',
    encoding: 'windows-1251',
    setting: 'windows1251',
    letters: { ж: 'e6', я: 'ff', Ё: 'a8' },
  },
  {
    name: 'Shift JIS',
    encoding: 'shift_jis',
    setting: 'shiftjis',
    letters: { 表: '955c', あ: '82a0', ｱ: 'b1' },
  },
  { name: 'GBK', encoding: 'gbk', setting: 'gbk', letters: { 中: 'd6d0', 文: 'cec4' } },
];

export function editsIn(wanted) {
  const { mark = '', ascii = Buffer.from, letters } = ENCODINGS.find(({ name }) => name === wanted);
  const bytesOf = (text) =>
    Buffer.concat([
      Buffer.from(mark, 'hex'),
      ...[...text].map((letter) => (letters[letter] ? Buffer.from(letters[letter], 'hex') : ascii(letter))),
    ]);
  const textOf = (...more) =>
    fc
      .array(fc.constantFrom('a', ' ', '\t', '$&', ...Object.keys(letters), ...more))
      .map((it) => it.join(''));
  const around = textOf('\n', '\r\n', '\r');
  return fc.tuple(around, textOf(), textOf(), around).map(([head, old, now, tail]) => ({
    before: bytesOf(`${head}<${old}>${tail}`),
    input: { old_text: `<${old}>`, new_text: `[${now}]` },
    after: bytesOf(`${head}[${now}]${tail}`),
  }));
}
