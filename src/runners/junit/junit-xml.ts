// Reads JUnit XML, which has no standard, as the common tools write it.
import { realpathSync, statSync } from 'node:fs';
import { join, parse, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SaxesParser } from 'saxes';
import { globSync } from 'tinyglobby';
import { groupBy } from '../../system/util';
import { NAME_SEPARATOR, type ErrorRecord, type TestError, type TestRecord } from '../injected/contract';

export type Result = TestRecord | ErrorRecord;

interface Origin {
  sources: SourceFiles;
  reportFile: string;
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
/** What tools call a class or a file that broke before its tests. */
const NOT_A_TEST = /^(|initializationError|classMethod|executionError)$/;

/** Throws if the text is not a whole report. */
export function readJunit(xml: string, origin: Origin): Result[] {
  const root = parseXml(xml);
  if (!root || !/^testsuites?$/.test(root.tag))
    throw new Error(`it starts with <${root?.tag}>, not <testsuite>`);
  const visit = (element: Element, suiteFile: string | undefined): Result[] => {
    const { file = suiteFile } = element.attributes;
    const own =
      element.tag === 'testcase' || element.children.some(isProblem) ? [resultOf(element, file, origin)] : [];
    const inner = element.children.filter(({ tag }) => /^test(suite|case)$/.test(tag));
    return [...own, ...inner.flatMap((child) => visit(child, file))];
  };
  return visit(root, undefined);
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

function isProblem({ tag }: Element): boolean {
  return tag === 'failure' || tag === 'error';
}

function resultOf({ tag, attributes, children }: Element, path: string | undefined, origin: Origin): Result {
  const { sources, reportFile } = origin;
  const { name = '', classname = '', line, status = '' } = attributes;
  const subject = {
    name: (`${name}.`.startsWith(`${classname}.`)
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
  const error = { ...errorOf(problems, origin), output };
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
  const frames: TestError['frames'] = [];
  const prose = told.split('\n').filter((text) => {
    // No frame is this long, and the patterns are slow on a dump of data.
    if (text.length > 1_000) return true;
    const { owner, path, line } = FRAMES.map((pattern) => pattern.exec(text)?.groups).find(Boolean) ?? {};
    const file = path && (owner ? sources.inPackageOf(owner, path, reportFile) : sources.atPath(path));
    if (file) frames.push({ path: file, line: Number(line) });
    return !file && !(path && /^\s*at |^[\\/]/.test(text)) && !OTHER_STACK_LINE.test(text);
  });
  // Python lists the innermost frame last.
  if (frames[0]?.path.endsWith('.py')) frames.reverse();
  return { message: prose.join('\n').trim() || 'It failed with no message.', frames };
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
