// Results from JUnit XML, for Maven and any other runner. It has no standard, so this follows the common tools.
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join, parse, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { SaxesParser } from 'saxes';
import { globSync } from 'tinyglobby';
import { messageOf } from '../protocol/wording';
import { groupBy } from '../system/util';
import {
  isRequestedTest,
  NAME_SEPARATOR,
  type Filter,
  type ReportRecord,
  type TestError,
} from './injected/contract';
import type { Launch, Listener } from './runner';

type Result = Extract<ReportRecord, { type: 'test' | 'error' }>;

interface Origin {
  sources: SourceFiles;
  reportFile: string;
  /** Set where nested suites name a test, and not its class: the names of those around this one. */
  groups?: string[];
}

interface Element {
  tag: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
}

/** Each matches a whole line of a stack. */
const FRAMES = [
  /^\s*at (?:\S+\/)?(?<owner>[\w.$]+)\.[^.(]+\((?<path>[\w$-]+\.\w+):(?<line>\d+)\)/, // Java
  /^\s*at .+ in (?<path>.+):line (?<line>\d+)$/, // .NET
  /^\s*(?:at|❯) (?:.*? \(|async )?(?<path>.+?):(?<line>\d+):\d+\)?$/, // JavaScript
  /^\s*File "(?<path>.+)", line (?<line>\d+)/, // Python
  /^\s*(?:# |from )?(?<path>.+?\.\w+):(?<line>\d+)(?::in .*|: in \S+|: \w*)?$/, // Ruby, PHP and pytest
];
const OTHER_STACK_LINE = /^\s*(at .*(\)|<anonymous>)$|\.\.\. \d+ more$|Traceback \(most recent)/;
const NO_MESSAGE = 'It failed with no message.';
/** What tools call a class or a file that broke before its tests. */
const NOT_A_TEST = /^(|initializationError|classMethod|executionError)$/;
/** PHPUnit 9 writes a risky test as an error, though it passes. */
const RISKY =
  /^PHPUnit\\Framework\\(RiskyTest|Output|UnintentionallyCoveredCode|MissingCovers|CoveredCodeNotExecuted)/;

/** Reads the reports that the settings say the command writes. It leaves out what others have reported. */
export function listenForJunit({ suite: { report: pattern, cwd }, filter, report }: Launch): Listener {
  if (!pattern) return {};
  const freshFiles = watchReports(pattern, cwd);
  const finish = (records: readonly ReportRecord[]): void => {
    const sources = new SourceFiles(cwd);
    const reports = freshFiles().map((file) => readReport(file, sources));
    if (reports.length === 0)
      reports.push(
        `It wrote no file that matches ${pattern}, and one from an earlier run does not count. Look for a build error, a cached run or a wrong testReport setting:`,
      );
    const isWanted = (result: Result): boolean => result.type === 'error' || isRequestedTest(filter, result);
    const isRepeat = repeatsAnyOf(records);
    const results = reports.flatMap((read) =>
      typeof read === 'string' || isRepeat(read.filter(isWanted)) ? [] : read,
    );
    report({ type: 'start' });
    // With no placeholder, the command ran everything. That is no pass for a name that nothing has.
    if (results.some(isWanted)) results.forEach(report);
    for (const reason of reports) if (typeof reason === 'string') report({ type: 'noReport', reason });
    report({ type: 'end' });
  };
  return { finish };
}

/** For a runner that narrows loosely or not at all. A pass of another test says nothing of the one asked for. */
export function reportWanted(records: ReportRecord[], filter: Filter, report: Launch['report']): void {
  for (const record of records)
    if (record.type !== 'test' || record.error || isRequestedTest(filter, record)) report(record);
}

/** Whether a file tells of a run that we heard of directly. Each side joins and prefixes names in its own way. */
function repeatsAnyOf(records: readonly ReportRecord[]): (results: Result[]) => boolean {
  const wordsOf = (name: string): string[] => name.match(/[\p{L}\p{N}]+/gu) ?? [];
  const leafOf = (name: string): string => wordsOf(name.split(NAME_SEPARATOR).at(-1) ?? '').join();
  const names = records.flatMap((record) => ('name' in record ? record.name : []));
  const [wholes, leaves] = [new Set(names.map((name) => wordsOf(name).join())), new Set(names.map(leafOf))];
  const isKnown = ({ name }: Result): boolean =>
    leaves.has(leafOf(name)) ||
    wordsOf(name).some((_, index, words) => wholes.has(words.slice(index).join()));
  return (results) =>
    names.length > 0 && (results.length === 0 || results.filter(isKnown).length * 2 > results.length);
}

/** Call it before the run. What it gives lists the files that have been written since. */
export function watchReports(pattern: string, cwd: string): () => string[] {
  const options = { cwd, dot: true, ignore: '**/{node_modules,.git}', followSymbolicLinks: false };
  const stamps = (): [string, string][] => {
    const path = pattern.replaceAll('\\', '/');
    // A plain path may hold signs that mean something in a glob.
    const files = new Set([path, ...globSync(path, options)].map((name) => resolve(cwd, name)));
    return [...files].sort().flatMap((file): [string, string][] => {
      const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
      // Compared with the file's own past, as a clock may differ from the disk's.
      return stats?.isFile() ? [[file, `${stats.mtimeNs} ${stats.size}`]] : [];
    });
  };
  const before = new Map(stamps());
  return () => stamps().flatMap(([file, stamp]) => (before.get(file) === stamp ? [] : file));
}

/** Gives its results, or why there are none. */
export function readReport(reportFile: string, sources: SourceFiles, isNested = false): Result[] | string {
  try {
    const root = parseXml(legacyHookDecode(readFileSync(reportFile)));
    if (!root || !/^testsuites?$/.test(root.tag))
      throw new Error(`it starts with <${root?.tag}>, not <testsuite>`);
    return resultsIn(root, { sources, reportFile, groups: isNested ? [] : undefined });
  } catch (error) {
    return `${reportFile} is half-written or not JUnit XML (${messageOf(error)}). Look for a crash in the output:`;
  }
}

function resultsIn(element: Element, origin: Origin, suiteFile?: string): Result[] {
  const { file = suiteFile } = element.attributes;
  const isResult = element.tag === 'testcase' || element.children.some(isProblem);
  const own = isResult ? [resultOf(element, file, origin)] : [];
  const inner = element.children.filter(({ tag }) => /^test(suite|case)$/.test(tag));
  // The outermost suite stands for the file.
  const groups =
    suiteFile === undefined ? origin.groups : origin.groups?.concat(element.attributes.name ?? '');
  return [...own, ...inner.flatMap((child) => resultsIn(child, { ...origin, groups }, file))];
}

function parseXml(xml: string): Element | undefined {
  const top: Element = { tag: '', attributes: {}, children: [], text: '' };
  const open = [top];
  const parser = new SaxesParser();
  const addText = (text: string): void => void ((open.at(-1) ?? top).text += text);
  parser.on('opentag', ({ name, attributes }) => {
    const element = { tag: name, attributes, children: [], text: '' };
    open.at(-1)?.children.push(element);
    open.push(element);
  });
  parser.on('closetag', () => open.pop());
  parser.on('text', addText);
  parser.on('cdata', addText);
  parser.on('error', (error) => {
    // Tools copy a test's colour codes into the report, though XML forbids them.
    if (!/disallowed character\.|malformed character entity/.test(error.message)) throw error;
  });
  parser.write(xml).close();
  return top.children[0];
}

function isProblem({ tag, attributes: { type = '' } }: Element): boolean {
  return tag === 'failure' || (tag === 'error' && !RISKY.test(type));
}

function resultOf({ tag, attributes, children }: Element, path: string | undefined, origin: Origin): Result {
  const { sources, reportFile, groups } = origin;
  const { name = '', line, status = '' } = attributes;
  const classname = groups?.join(NAME_SEPARATOR) ?? attributes.classname ?? '';
  const subject = {
    name: (!groups && `${name}.`.startsWith(`${classname}.`)
      ? name
      : [classname, name].filter(Boolean).join(NAME_SEPARATOR)
    ).trim(),
    file: (path && sources.atPath(path)) || sources.ofClass(classname || name, reportFile),
    line: Number(line) || undefined,
  };
  const problems = children.filter(isProblem);
  if (problems.length === 0) {
    const isSkipped =
      children.some((child) => child.tag === 'skipped') || /^(skipped|notrun|disabled)$/.test(status);
    return { type: 'test', ...subject, status: isSkipped ? 'skipped' : 'passed' };
  }
  const output = children
    .filter((child) => /^system-(out|err)$/.test(child.tag))
    .map(({ text }) => text)
    .join('\n');
  const told = errorOf(problems, origin);
  // All that ctest knows of a failure is what the test printed.
  const isBare = output.trim() !== '' && [NO_MESSAGE, 'Failed'].includes(told.message);
  const error = isBare ? { ...told, message: output } : { ...told, output };
  const isWholeClass =
    problems[0]?.tag === 'error' && (!classname || (name === classname && !name.includes(' ')));
  return tag !== 'testcase' || NOT_A_TEST.test(name) || isWholeClass
    ? { type: 'error', ...subject, error }
    : { type: 'test', ...subject, status: 'failed', error };
}

function errorOf(problems: Element[], { sources, reportFile }: Origin): TestError {
  const squeeze = (text: string): string => text.replace(/\s/g, '');
  const told = problems
    .map(({ attributes: { message = '' }, text }) =>
      squeeze(text).includes(squeeze(message)) ? text : `${message}\n${text}`,
    )
    .join('\n');
  return errorIn(told, sources, reportFile);
}

/** Takes the stack out of a message. Of two classes with one name, the one `near` that path is meant. */
export function errorIn(told: string, sources: SourceFiles, near = ''): TestError {
  const frames: TestError['frames'] = [];
  const prose = told.split('\n').filter((text) => {
    // No frame is this long, and the patterns are slow on a dump of data.
    if (text.length > 1_000) return true;
    const { owner, path, line } = FRAMES.map((pattern) => pattern.exec(text)?.groups).find(Boolean) ?? {};
    const file = path && (owner ? sources.inPackageOf(owner, path, near) : sources.atPath(path));
    if (file) frames.push({ path: file, line: Number(line) });
    return !file && !(path && /^\s*at |^[\\/]/.test(text)) && !OTHER_STACK_LINE.test(text);
  });
  // Python lists the innermost frame last.
  if (frames[0]?.path.endsWith('.py')) frames.reverse();
  return { message: prose.join('\n').trim() || NO_MESSAGE, frames };
}

export class SourceFiles {
  private byStem: Map<string, string[]> | undefined;

  constructor(private readonly folder: string) {}

  atPath(path: string): string | undefined {
    try {
      const file = path.startsWith('file:')
        ? fileURLToPath(path)
        : resolve(this.folder, path.replaceAll('\\', '/'));
      return statSync(file).isFile() ? realpathSync.native(file) : undefined;
    } catch {
      // It is some other text, or a file of the machine that built a library.
      return undefined;
    }
  }

  /** Takes `a.b.Outer$Inner` and `a.module.Class`, or else the one file that is named as the class is. */
  ofClass(name: string, near: string): string | undefined {
    const parts = name.replace(/[$+].*/, '').split(/[.\\]/);
    const namesakes = this.named(parts.at(-1) ?? '');
    return (
      this.endingIn(parts, near) ??
      this.endingIn(parts.slice(0, -1), near) ??
      (namesakes.length === 1 ? namesakes[0] : undefined)
    );
  }

  /** A Java frame gives a class, and a file's name with no folder. */
  inPackageOf(className: string, fileName: string, near: string): string | undefined {
    return this.endingIn([...className.split('.').slice(0, -1), parse(fileName).name], near);
  }

  /** Two modules can hold the same class, so the one nearest to the report wins. */
  private endingIn(parts: string[], near: string): string | undefined {
    const stepsUp = (file: string): number => relative(near, file).split(`..${sep}`).length;
    const ending = sep + parts.join(sep);
    return this.named(parts.at(-1) ?? '')
      .filter((file) => file.replace(/\.\w+$/, '').endsWith(ending))
      .sort((a, b) => stepsUp(a) - stepsUp(b))[0];
  }

  private named(stem: string): string[] {
    if (!this.byStem) {
      const ignore = '**/{node_modules,vendor,venv}';
      const options = { cwd: this.folder, ignore, followSymbolicLinks: false };
      const names = globSync('**/*.{java,kt,scala,groovy,cs,fs,php,py,rb,swift}', options).sort();
      const files = names.map((name) => join(this.folder, name));
      this.byStem = groupBy(files, (file) => parse(file).name);
    }
    return this.byStem.get(stem) ?? [];
  }
}
