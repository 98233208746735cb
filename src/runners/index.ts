// The list of languages, and what can be asked of all of them at once.
import { go } from './go';
import { java } from './java';
import { javascript } from './javascript';
import { junit } from './junit/runner';
import type { Language, Sign } from './language';
import { python } from './python';
import type { Runner } from './runner';
import { rust } from './rust';

export const LANGUAGES: Language[] = [javascript, python, go, rust, java];

/** `junit` is last, since it leaves out what the others have reported. */
export const RUNNERS: Runner[] = [...LANGUAGES.map(({ runner }) => runner), junit];

export function languageOf(name: string): Language | undefined {
  return LANGUAGES.find(({ files }) => files.code.test(name));
}

/** One pattern for that sign in any language, and for `more`. */
export function patternFor(sign: Sign, ...more: (RegExp | string)[]): RegExp {
  const patterns = [...LANGUAGES.flatMap(({ signs }) => signs[sign] ?? []), ...more];
  return new RegExp(patterns.map((each) => (typeof each === 'string' ? each : each.source)).join('|'), 'gm');
}
