// Which values of a secrets file or a variable are secrets. Blanking one that is not would garble ordinary code.
import { basename, dirname } from 'node:path';
import { unescape } from 'node:querystring';
import { withPlainEndings } from '../text/line-endings';

export const SHORTEST_SECRET = 6;
/** From this length on, a generated value is no part of ordinary code, wherever else it stands. */
const TOKEN_CHARS = 20;
const MAX_TABLE_CHARS = 2_000;

/** These match a name as `wordsOf` gives it. */
const SECRET_WORD = String.raw`(pass(word|wd|phrase)s?|secrets?|tokens?|mnemonic|seed ?phrase|\b(db|sql|mysql|pg|redis|smtp|mail|ftp|admin|root|user|key|store)?(pass|pwd?)|\b(psk|credentials?)|(api|access|private|secret|master|signing|encryption) ?keys?)`;
const SECRET_NAME = new RegExp(
  `${SECRET_WORD}( (prod|production|staging|dev|test|live|old|new|base|value))?$`,
);
/** `SORT_KEY` and `TOKEN_ISSUER` are such names too, so their values must look the part. */
const DOUBTFUL_NAME = new RegExp(
  String.raw`${SECRET_WORD}\b|\b(keys?|auth|authorization|pat|pin|salt|pepper|cookie|signature)$`,
);
const ABOUT_A_SECRET =
  /^pwd$|\b(public|publishable)\b|\b(file|path|dir|url|uri|endpoint|host|domain|region|project|name|namespace|(?<!password .*)user|username|email|type|kind|mode|method|provider|backend|algorithm|header|prefix|ttl|timeout|expiry|expires|expiration|length|limit|env|var|version|pattern|regex)$/;

/** One long word, or one with a digit or a mark, that is no host or file. */
const LIKE_A_SECRET = /^(?=.*[\d!#$%&*^]|.{14})[^\s/]{8,}(?<!\.[a-z]+)$/;
const STOCK_VALUE =
  /^(pass(word|w0rd)?|secret|postgres(ql)?|mysql|mariadb|mongo(db)?|redis|rabbitmq|minio(admin)?|elastic(search)?|wordpress|keycloak|grafana|database|admin(istrator)?|root|test(ing)?|development|production|localhost|default|example|(en|dis)abled|required|optional|undefined|placeholder|redacted)?(123\d*)?$/i;
const PLACEHOLDER =
  /^(your|insert|enter)[-_ ]|(change|replace)[-_ ]?(me|this|it)(?![a-z])|[-_ ]here$|xxxx|\*{3}|\.{3}/i;
/** As in `${A}`, `$A`, `%A%`, `{{ a }}` and `<a>`, or the start of a list or a table. */
const REFERENCE = /\$\{.*\}|^\$(\(|[A-Z_]+$)|^%.+%$|^<.*>$|^[[{](["'\s{[]|$)/;
const PATH = /^(~|\.{1,2}|[A-Za-z]:)[\\/]|^\/([a-z]+|Users|Library)\/|^[\w./-]+\.(pem|key|json|txt|ya?ml)$/;
const QUANTITY = /^\d{1,7} ?(m?s|[mhd]|(sec|min|hour|day|week)[a-z]*)?$|^\d+(\.\d+)+$/;

const ADDRESS = /\b[a-z][a-z\d+]{1,20}:\/\/[^\s"'`]+/gi;
/** In a URL, where digits and a slash are a port, and as Go's MySQL driver and Oracle have it. */
const PASSWORD_IN_ADDRESS =
  /:\/\/[^\s/:@]*:(?!\d+\/)([^\s/]{1,300}|[^\s@"']{1,300})@|\w:(\S{1,300})@(?:tcp|unix)\(|:(?:thin|oci):\w+\/(\S{1,300})@/g;
/** Whatever it looks like, the value of such a variable is in every visitor's browser. */
const PUBLISHED_LINE = /^(export )?\w{0,30}(PUBLIC|PUBLISHABLE)_(?!\w*(SECRET|PASSWORD))\w+=.*/gm;
/** The id of a cloud resource, and the first part of every JWT. */
const STOCK_WORD = /^[a-z]{1,12}-[\da-f]{8}([\da-f]{9})?$|^eyJ(hbGci|0eXAi)[\w-]{0,40}$/;
/** One reading for dotenv, JSON, YAML, TOML, ini and HCL, broken ones too. Pairs inside a value are found as well. */
const PAIR =
  /(?<![\w.*-])([\w.-]+)(?:["']?[ \t]*=|["'][ \t]*:|:(?=\s))[ \t]*(?:[|>][+-]?\s+|(?:"""|''')\s*(?=([^]{0,9999}?)(?:"""|''')))?(?=(?:"((?:[^"\\]|\\.){0,9999})"|'((?:[^']|''){0,9999})'|`([^`]{0,9999})`|(.{0,300})))/g;
/** As `.netrc`, XML and `.pgpass` have them. */
const OTHER_PASSWORD =
  /(?:^[ \t]{0,9}|^machine .{0,200} |^default .{0,200} )password[ \t]+([^\s=:]\S*)|<password>([^<\n]+)|^[^:\s]+:[\d*]+:[^:\s]+:[^:\s]+:(.+)/gim;
const PUBLIC_BLOCK = /-----BEGIN [A-Z ]*(CERTIFICATE|PUBLIC KEY)-----[\w\s+/=\\]*/g;

/** The file's name counts toward each name in it, since all that `secrets.yaml` holds is suspect. */
export function secretsInFile(file: string, text: string): string[] {
  const name = basename(file, '.txt');
  const nameOfWhole = /^\.?secrets$/i.test(basename(dirname(file))) ? 'secret' : name;
  const plain = withPlainEndings(text).replace(PUBLIC_BLOCK, '').trim();
  const passwords = [...plain.matchAll(OTHER_PASSWORD)].flatMap((match) =>
    ifSecret('password', match.slice(1).join('')),
  );
  return [
    ...(/\n|[=:][\s"']/.test(plain) ? [] : ifSecret(nameOfWhole, plain)),
    ...secretsInPairs(plain, name),
    ...(/\.csv$/i.test(file) ? secretsInColumns(plain) : []),
    ...passwords,
    ...generatedWordsIn(plain.replace(PUBLISHED_LINE, '')),
  ];
}

/** Any variable can hold an address or a connection string with a password in it. */
export function secretsInVariable(name: string, value: string): string[] {
  const words = wordsOf(name);
  const mayHoldToken = /\b(dsn|webhook|key)\b/.test(words) || isSecretName(words);
  return [
    ...ifSecret(name, value),
    ...secretsInPairs(value),
    ...(mayHoldToken ? generatedWordsIn(value) : []),
  ];
}

/** The credential in the value of a header such as `Authorization`. */
export function withoutScheme(value: string): string {
  return value.trim().replace(/^(Bearer|Basic|token) /i, '');
}

export function isToken(value: string): boolean {
  return value.length >= TOKEN_CHARS && looksGenerated(value);
}

function secretsInPairs(text: string, outerName = '', isNested = false): string[] {
  const passwords = [...text.matchAll(PASSWORD_IN_ADDRESS)].flatMap((match) => {
    const password = match.slice(1).join('');
    return [password, unescape(password)].flatMap((value) => ifSecret('password', value));
  });
  const named = [...text.matchAll(PAIR)].flatMap((match) => {
    const [, own = '', triple, double, single, backtick, bare = ''] = match;
    const name = `${outerName} ${own}`;
    if (!isSecretName(wordsOf(name))) return [];
    if (bare.startsWith('{') && !isNested && isSecretName(wordsOf(own))) {
      const start = match.index + match[0].length;
      const [table = ''] = text.slice(start, start + MAX_TABLE_CHARS).split('}', 1);
      return secretsInPairs(table, name, true);
    }
    const quoted = triple ?? double ?? single ?? backtick;
    // Formats differ in their escapes and in where a bare value ends, so each reading counts.
    const readings =
      quoted === undefined
        ? [bare.replace(/\s[#;].*/, ''), bare.replace(/([#;&,"']|\s\w+=).*/, '')]
        : [quoted, withoutEscapes(quoted), quoted.replaceAll("''", "'")];
    return [...new Set(readings)].flatMap((value) => ifSecret(name, value));
  });
  return [...passwords, ...named];
}

function secretsInColumns(text: string): string[] {
  const [names = [], ...rows] = text
    .split('\n')
    .map((line) => line.split(',').map((cell) => cell.replace(/^"|"$/g, '')));
  return rows.flatMap((row) => names.flatMap((name, column) => ifSecret(name, row[column] ?? '')));
}

/** Line by line, so that a text keeps its line numbers when they are blanked. */
function ifSecret(name: string, value: string): string[] {
  const words = wordsOf(name);
  if (!isSecretName(words)) return [];
  return (
    value
      .split('\n')
      .map((line) => withoutScheme(line).replace(/^\$\{\w+:?-(.+)\}$/, '$1'))
      // As in `NEO4J_AUTH=neo4j/password`.
      .map((line) => (words.endsWith('auth') ? line.replace(/^[a-z][a-z\d_]{0,15}[/:](?!\/)/, '') : line))
      .filter((line) => !isOrdinary(line) && (SECRET_NAME.test(words) || LIKE_A_SECRET.test(line)))
  );
}

function isSecretName(words: string): boolean {
  return DOUBTFUL_NAME.test(words) && !ABOUT_A_SECRET.test(words);
}

function isOrdinary(value: string): boolean {
  if (value.length < SHORTEST_SECRET || new Set(value).size < 4 || /^-----|:\/\//.test(value)) return true;
  if (REFERENCE.test(value) || PATH.test(value)) return true;
  const isShortWord = /^[a-z]{0,7}$/i.test(value);
  return (
    !isToken(value) && (isShortWord || [STOCK_VALUE, PLACEHOLDER, QUANTITY].some((it) => it.test(value)))
  );
}

/** Whatever their name, or with none: the body of a key, a token in a list or a comment, the end of a webhook. */
export function generatedWordsIn(text: string): string[] {
  const apart = withoutEscapes(text).replace(ADDRESS, (address) => address.replaceAll('/', ' '));
  // What stands before `=` is a name, unless that is the padding of base64.
  const words = apart.match(/(?<![\w+/~-])[\w+/~-]{10,}(?![\w+/~-]|=[^=\s"'])/g) ?? [];
  return words.filter((word) => looksGenerated(word) && !isOrdinary(word) && !STOCK_WORD.test(word));
}

/** People write words and numbers. A generator changes between cases and digits every few characters. */
function looksGenerated(value: string): boolean {
  return (value.match(/[\da-f-]{32,}|[a-z\d]{8,}/gi) ?? []).some((run) => {
    const parts = run.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? [];
    const isChoppy = run.length < 3 * parts.length && (/\d/.test(run) || run.length >= 16);
    const isLong = /\d/.test(run) && run.length >= 32;
    return new Set(run).size >= 6 && (isChoppy || isLong || /[A-Z\d]{20}|[a-z\d]{24}/.test(run));
  });
}

function withoutEscapes(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|[nrt"'\\/$])/g, (_all, escape: string) => {
    if (escape.length > 1) return String.fromCharCode(parseInt(escape.slice(1), 16));
    return { n: '\n', r: '\n', t: '\t' }[escape] ?? escape;
  });
}

/** `db password` for `DB_PASSWORD`, `dbPassword` and `db.password2`. */
function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z]+/g, ' ')
    .trim();
}
