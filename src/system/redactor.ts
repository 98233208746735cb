// Blanks secrets out of text: Greenlight's own credentials, and those of the workspace and the environment.
import { stripVTControlCharacters } from 'node:util';
import { oneAtATime, UNSTOPPABLE } from './async';
import { SecretFinder } from './secrets/finder';
import { Matcher, type Match } from './secrets/matcher';

/** For a credential that Greenlight itself was given. */
export const BLANK = '[API key hidden by Greenlight]';
export const SECRET_BLANK = '[secret hidden by Greenlight]';

// Gateways accept placeholders such as "none" and "lmstudio". Blanking those would garble ordinary code.
const PLACEHOLDER = /^(.{0,7}|[a-z-]{8,11})$/s;
const RECHECK_MS = 100;

/** A blank that `text` holds more often than `before` does. Written to a file, it would take a secret's place. */
export function addedBlank(text: string, before = ''): string | undefined {
  return [BLANK, SECRET_BLANK].find((blank) => text.split(blank).length > before.split(blank).length);
}

export class Redactor {
  /** A replaced key is remembered, since it may still be valid. */
  private readonly keys = new Set<string>();
  private secrets: string[] = [];
  private built: Matcher | undefined;
  private readonly inTurn = oneAtATime();
  private readonly listeners = new Set<() => void>();
  private readonly finder = new SecretFinder((secrets) => {
    this.secrets = secrets;
    this.built = undefined;
    for (const listener of this.listeners) listener();
  });

  /** For a credential of Greenlight's own. Unlike other secrets, it is also kept from child processes. */
  add(key: string): void {
    if (PLACEHOLDER.test(key) || this.keys.has(key)) return;
    this.keys.add(asInJson(key)).add(key);
    this.built = undefined;
  }

  /** From then on, the secrets of the environment and of these roots are blanked too. */
  learn(
    workspace: { roots: () => readonly string[]; isTrusted?: () => boolean },
    signal = UNSTOPPABLE,
  ): Promise<void> {
    const gitEnvironment = workspace.isTrusted?.() ? this.childEnvironment() : undefined;
    return this.inTurn(() => this.finder.start(workspace.roots(), signal, gitEnvironment));
  }

  /** Those of the workspace that it has found. */
  get secretsFiles(): string[] {
    return this.finder.knownFiles;
  }

  /** Until `signal` aborts, calls `listener` when text that was blanked earlier may hold a secret after all. */
  onNewSecrets(listener: () => void, signal: AbortSignal): void {
    this.listeners.add(listener);
    signal.addEventListener('abort', () => this.listeners.delete(listener));
  }

  /** Takes in what has changed in the secrets files. Only `everywhere` looks at each folder for new ones. */
  catchUp(where: 'nearby' | 'everywhere'): void {
    if (where === 'nearby') this.finder.checkNearby();
    else this.finder.checkEverywhere();
  }

  redact(text: string): string {
    return this.blanked(text, this.matcher.matchesIn(text));
  }

  /** The part of `text` that reads as `quote` once it is blanked. Undefined unless there is just one. */
  partQuotedAs(quote: string, text: string): string | undefined {
    const [safe, matches] = [this.redact(text), this.matcher.matchesIn(text)];
    const at = safe.indexOf(quote);
    if (at === -1 || at !== safe.lastIndexOf(quote)) return undefined;
    const inText = (offset: number): number =>
      matches.reduce(
        (moved, { start, end, value }) =>
          start < moved ? moved + end - start - this.blankFor(value).length : moved,
        offset,
      );
    const part = text.slice(inText(at), inText(at + quote.length));
    return this.redact(part) === quote ? part : undefined;
  }

  /** Whether they hold a credential of Greenlight's own. */
  isIn(bytes: Buffer): boolean {
    return [...this.keys].some((key) => bytes.includes(key));
  }

  /** For text that another program has cut, perhaps in the middle of a secret. */
  redactCut(cut: string): string {
    const text = this.redact(cut);
    return text.slice(0, this.matcher.unfinishedAt(text));
  }

  /**
   * For text that arrives in pieces. The end of a piece is held back while it could be the start of a secret.
   * Colours are taken out, since one can begin in the middle of a secret.
   */
  stream(write: (text: string) => void): { push: (piece: string) => void; end: () => void } {
    let [held, checkedAt] = ['', 0];
    return {
      push: (piece: string): void => {
        if (Date.now() - checkedAt > RECHECK_MS) {
          this.catchUp('nearby');
          checkedAt = Date.now();
        }
        const text = stripVTControlCharacters(held + piece);
        const unfinished = this.matcher.unfinishedAt(text);
        const matches = this.matcher.matchesIn(text);
        const across = matches.find(({ end }) => end > unfinished);
        const safeLength = Math.min(unfinished, across?.start ?? Infinity);
        held = text.slice(safeLength);
        const whole = matches.filter(({ end }) => end <= safeLength);
        if (safeLength > 0) write(this.blanked(text.slice(0, safeLength), whole));
      },
      end: (): void => {
        // The process that has printed this may have written a secrets file too.
        this.catchUp('everywhere');
        if (held) write(this.redact(held));
      },
    };
  }

  /** The environment for a child process: ours, less every Anthropic credential. */
  childEnvironment(): NodeJS.ProcessEnv {
    const isSafe = ([name, value = '']: [string, string | undefined]): boolean =>
      !/^ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS)$/i.test(name) && !this.isIn(Buffer.from(value));
    return Object.fromEntries(Object.entries(process.env).filter(isSafe));
  }

  private blanked(text: string, matches: Match[]): string {
    let [safe, from] = ['', 0];
    for (const { start, end, value } of matches) {
      safe += text.slice(from, start) + this.blankFor(value);
      from = end;
    }
    return safe + text.slice(from);
  }

  private blankFor(value: string): string {
    return this.keys.has(value) ? BLANK : SECRET_BLANK;
  }

  private get matcher(): Matcher {
    return (this.built ??= new Matcher([...new Set([...this.keys, ...this.secrets].flatMap(spellingsOf))]));
  }
}

/** As programs print a value: in JSON, also twice over, in a quoted string, in an address, and in base64. */
function spellingsOf(given: string): string[] {
  const value = given.toWellFormed();
  const encoded = encodeURIComponent(value);
  const strict = encoded.replace(/[!'()*]/g, (mark) => `%${Buffer.from(mark).toString('hex').toUpperCase()}`);
  const asEscape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const inAscii = asInJson(value).replace(/[^ -~]/g, asEscape);
  const bytes = Buffer.from(value);
  // Inside longer base64, as in a Basic header, the groups of three bytes can start at any of these.
  const base64 = [0, 1, 2].map((from) =>
    bytes.toString('base64', from, bytes.length - ((bytes.length - from) % 3)),
  );
  return [
    given,
    asInJson(value),
    asInJson(asInJson(value)),
    // The JSON of Go, of PHP and of Python.
    asInJson(value).replace(/[<>&]/g, asEscape),
    inAscii.replaceAll('/', '\\/'),
    inAscii,
    value.replace(/[\\"$`]/g, '\\$&'),
    value.replace(/\\/g, '\\\\'),
    value.replace(/[\\']/g, '\\$&'),
    encoded,
    strict,
    strict.replaceAll('%2F', '/'),
    new URLSearchParams({ '': value }).toString().slice(1),
    ...base64.filter(({ length }) => length >= 8),
  ];
}

function asInJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
