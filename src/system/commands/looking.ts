// The programs that only look, and the options with which they still do. Each list is of what is safe, since
// `sort -o` writes, `find -exec` runs, and `wc --files0-from` opens files that the line does not name.
import type { Dirent } from 'node:fs';

/** For the model. */
export const LOOKING =
  'commands that look inside the workspace (ls, cat, head, tail, wc, grep, find, sort, sed -n, cd, git status, log, show, diff, blame and the like)';

/** What a command shows of the paths that it is given: their names, their text, or the text of all below them. */
type Shown = 'names' | 'text' | 'tree';

export interface ShownPaths {
  paths: string[];
  shows: Shown;
  followsLinks?: boolean;
  /** Whether it is known to leave out this part of a tree. */
  skips?: (entry: Dirent) => boolean;
}

export interface Usage {
  options: RegExp;
  /** The options whose value is the next word. */
  valued?: RegExp;
}

interface Program extends Usage {
  /** Undefined where its operands are not paths. */
  shows?: Shown;
}

const ANY = /^/;
const NONE = /^$/;
const LINES: Program = {
  options: /^(-\d+|-[qv]|-[nc]([+-]?\d+[kKM]?)?|--(lines|bytes)=[+-]?\d+)$/,
  valued: /^-[nc]$/,
  shows: 'text',
};
const GREP: Program = {
  options:
    /^(-[EFGHILPRabchilnoqrsvwxz]*([ABCm]\d*|e)?|-\d+|--(include|exclude|exclude-dir|(include|exclude|exclude-dir|(after-|before-)?context|max-count)=.*|colou?r(=\w+)?|recursive|line-number|ignore-case|count|files-with-matches))$/s,
  valued: /^(-[a-zA-Z]*[ABCme]|--(include|exclude|exclude-dir))$/,
  shows: 'text',
};
const FIND_VALUED = 'i?name|i?path|i?regex|type|m(ax|in)depth|size|mtime|mmin|perm|printf';

const PROGRAMS = new Map<string, Program>(
  Object.entries({
    cd: { options: NONE, shows: 'names' },
    pwd: { options: /^-[LP]$/ },
    echo: { options: ANY },
    // Not `printf`: with `%n` or `-v` it sets a variable, such as PATH.
    true: { options: NONE },
    seq: { options: /^-w$/ },
    which: { options: /^-a$/ },
    basename: { options: NONE },
    dirname: { options: NONE },
    tr: { options: /^-[cds]+$/ },
    test: { options: /^-[defs]$/, shows: 'names' },
    ls: {
      options: /^(-[1AFRSacdfghilnoprstu]+|--(all|color(=\w+)?|group-directories-first))$/,
      shows: 'names',
    },
    find: {
      options: new RegExp(`^-(${FIND_VALUED}|print0?|prune|empty|not|or?|a(nd)?|ls)$`),
      valued: new RegExp(`^-(${FIND_VALUED})$`),
      shows: 'names',
    },
    du: { options: /^(-[achkms]*(d\d*)?|--max-depth=\d+)$/, valued: /d$/, shows: 'names' },
    stat: { options: /^(-c|--format=.*)$/s, valued: /^-c$/, shows: 'names' },
    realpath: { options: NONE, shows: 'names' },
    readlink: { options: /^-f$/, shows: 'names' },
    file: { options: /^-[bi]+$/, shows: 'text' },
    cat: { options: /^-[AETbenstv]+$/, shows: 'text' },
    head: LINES,
    tail: LINES,
    wc: { options: /^-[Lclmw]+$/, shows: 'text' },
    nl: { options: /^-ba$/, shows: 'text' },
    od: { options: /^-([bcx]+|An|t\w+)$/, shows: 'text' },
    cut: { options: /^-[bcdf]/, valued: /^-[bcdf]$/, shows: 'text' },
    sort: { options: /^-[Vbfhnru]*(k[\w,.]*|t.?)?$/, valued: /^-[Vbfhnru]*[kt]$/, shows: 'text' },
    uniq: { options: /^-[cdiu]+$/, shows: 'text' },
    cmp: { options: /^-[ls]$/, shows: 'text' },
    diff: { options: /^-([BNbiqruwy]+|U\d+)$/, shows: 'tree' },
    sed: { options: /^-n$/, shows: 'text' },
    grep: GREP,
    egrep: GREP,
  } satisfies Record<string, Program>),
);
/** As `10,20p` and `/^def a/,/^def/p`. Any other script could write or run something. */
const PRINTS_LINES = /^(((\d+|\$|\/[^/\\[\n]*\/)(,(\+?\d+|\$|\/[^/\\[\n]*\/))?)p(; ?|$))+$/;

/** Why a command is not judged harmless. */
export class NotHarmless extends Error {}

export function isLookingProgram(name: string): boolean {
  return PROGRAMS.has(name);
}

/** An option's value comes with it, after a `=`. Throws for an option that is not on the list. */
export function splitArguments(args: string[], usage: Usage): { options: string[]; operands: string[] } {
  const [options, operands, rest]: [string[], string[], string[]] = [[], [], args.toReversed()];
  for (let arg = rest.pop(); arg !== undefined; arg = rest.pop()) {
    if (arg === '--') operands.push(...rest.splice(0).reverse());
    else if (!/^-./.test(arg)) operands.push(arg);
    else if (!usage.options.test(arg)) throw new NotHarmless(`${arg} is not known to be harmless`);
    else if (!usage.valued?.test(arg)) options.push(arg);
    else options.push(`${arg}=${rest.pop() ?? ''}`);
  }
  return { options, operands };
}

/** The paths that a looking program is given, and what it shows of them. Throws where it could do more than look. */
export function pathsShownBy([name = '', ...args]: string[]): ShownPaths {
  const program = PROGRAMS.get(name) ?? { options: NONE };
  const { options, operands } = splitArguments(args, program);
  // To the programs of macOS, all that follows the first operand is one too.
  if (program !== GREP && name !== 'find' && operands.length > 0)
    operands.splice(0, Infinity, ...args.slice(args.indexOf(operands[0] ?? '')));
  const has = (option: RegExp): boolean => options.some((each) => option.test(each));
  // These read their words as an expression, in which `--` ends nothing.
  if (/^(find|test)$/.test(name) && args.includes('--'))
    throw new NotHarmless('-- is not known to be harmless');
  if (name === 'cd' && (operands.length !== 1 || operands[0] === '-'))
    throw new NotHarmless('it needs one folder');
  if (name === 'uniq' && operands.length > 1) throw new NotHarmless('it writes its second file');
  if (name === 'sed' && !(has(/^-n$/) && PRINTS_LINES.test(operands.shift() ?? '')))
    throw new NotHarmless("only the form sed -n '10,20p' is known to be harmless");
  if (program === GREP && !has(/^-[a-zA-Z]*e=/)) operands.shift();
  if (program === GREP && has(/^(-[a-zA-Z]*[rR]|--recursive)/))
    return {
      paths: operands.length > 0 ? operands : ['.'],
      shows: 'tree',
      skips: skippedByGrep(options),
      followsLinks: has(/^-[a-zA-Z]*R/),
    };
  return { paths: program.shows ? operands : [], shows: program.shows ?? 'names', followsLinks: true };
}

/** It goes by the forms that every grep reads alike: `--exclude-dir=NAME` and `--include=*.EXT`. */
function skippedByGrep(options: string[]): ShownPaths['skips'] {
  const filters = options.filter((option) => /^--(in|ex)clude=/.test(option));
  const endings = filters.flatMap((option) => /(?<=^--include=\*)[\w.-]+$/.exec(option) ?? []);
  const isByEnding = endings.length > 0 && endings.length === filters.length;
  return (entry) =>
    entry.isDirectory()
      ? options.includes(`--exclude-dir=${entry.name}`)
      : entry.isFile() && isByEnding && !endings.some((ending) => entry.name.endsWith(ending));
}
