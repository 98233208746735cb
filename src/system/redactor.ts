export const BLANK = '[API key hidden by Greenlight]';

// Gateways accept placeholders such as "none". Blanking those would garble ordinary code.
const SHORTEST_SECRET = 8;

/** Blanks API keys out of text. It remembers a replaced key, which may still be valid. */
export class Redactor {
  private readonly secrets = new Set<string>();

  add(secret: string): void {
    // In JSON, its quotes and backslashes are escaped.
    if (secret.length >= SHORTEST_SECRET) this.secrets.add(JSON.stringify(secret).slice(1, -1)).add(secret);
  }

  redact(text: string): string {
    for (const secret of this.secrets) text = text.replaceAll(secret, BLANK);
    return text;
  }

  isIn(bytes: Buffer): boolean {
    return [...this.secrets].some((secret) => bytes.includes(secret));
  }

  /** For text that another program has cut, perhaps in the middle of a key. */
  redactCut(cut: string): string {
    const text = this.redact(cut);
    return text.slice(0, text.length - this.partialSecretLength(text));
  }

  /** For text that arrives in pieces. The end of a piece is held back while it could be the start of a key. */
  stream(write: (text: string) => void): { push: (piece: string) => void; end: () => void } {
    let held = '';
    return {
      push: (piece: string): void => {
        const text = this.redact(held + piece);
        const safeLength = text.length - this.partialSecretLength(text);
        held = text.slice(safeLength);
        if (safeLength > 0) write(text.slice(0, safeLength));
      },
      end: (): void => {
        if (held) write(held);
      },
    };
  }

  /** The environment for a child process: ours, less every Anthropic credential. */
  childEnvironment(): NodeJS.ProcessEnv {
    const isSafe = ([name, value = '']: [string, string | undefined]): boolean =>
      !/^ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS)$/i.test(name) && this.redact(value) === value;
    return Object.fromEntries(Object.entries(process.env).filter(isSafe));
  }

  private partialSecretLength(text: string): number {
    let longest = 0;
    for (const secret of this.secrets) {
      for (let length = secret.length - 1; length > longest; length--) {
        if (text.endsWith(secret.slice(0, length))) longest = length;
      }
    }
    return longest;
  }
}
