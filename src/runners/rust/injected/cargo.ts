// Turns any `cargo test` into one that reports: to the end, narrowed, and with the build as JSON.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { hasRequestedName, isRequested, NAME_SEPARATOR, type ReportRecord } from '../../injected/contract';
import { parseJsonLine, splitAt, standInFor, type Invocation, type TestCommand } from '../../injected/shim';
import { Libtest, type RustTest } from './libtest';

interface Metadata {
  workspace_root: string;
  packages: Crate[];
}

interface BuildMessage {
  reason: string;
  manifest_path: string;
  target: Target;
  executable?: string | null;
  message?: {
    level: string;
    rendered: string;
    spans: { file_name: string; line_start: number; is_primary: boolean }[];
  };
}

/** These change the output that we read, or ours take their place. */
const DROPPED = /^(-q|--quiet|--no-?capture|--show-output|--(no-)?fail-fast|--(message-)?format(=.*)?)$/;
const SELECTS = /^(-p|--(package|exclude|lib|doc|all-targets|(bin|test|example|bench)(e?s)?)(=|$))/;

function cargoTest({ args, filter, report, ask }: Invocation): TestCommand | undefined {
  const kept = args.filter(
    (word, index) => !DROPPED.test(word) && !/^--(message-)?format$/.test(args[index - 1] ?? ''),
  );
  const [own, [, ...forBinary]] = splitAt(kept, /^--$/);
  const subcommand = own.find((word) => !/^[-+]/.test(word)) ?? '';
  if (!/^t(est)?$/.test(subcommand) || args.some((word) => /^(--no-run|--list|--help|-h)$/.test(word)))
    return undefined;
  const toolchain = own.filter((word) => word.startsWith('+'));
  const manifest = own.filter(
    (word, index) => word.startsWith('--manifest-path') || own[index - 1] === '--manifest-path',
  );
  const answer = ask([...toolchain, 'metadata', '--no-deps', '--format-version=1', ...manifest]);
  const metadata = parseJsonLine<Metadata>(answer, 'packages');
  // The run itself will say what is wrong with the manifest.
  if (!metadata) return undefined;
  const { workspace_root: root, packages } = metadata;
  const selectors = own.some((word) => SELECTS.test(word)) ? [] : selectorsFor(filter.paths, packages);
  // Rustdoc would split it at spaces, which no test's own name holds.
  const name = filter.name?.split(NAME_SEPARATOR).at(-1)?.replace(/\s/g, '·');

  const failures = { reported: 0, unwanted: 0 };
  const reportIfWanted = (record: ReportRecord): void => {
    // Cargo cannot narrow a run to one module's file.
    const isWanted =
      record.type !== 'test' ||
      (isRequested(filter, record.file ?? '') && hasRequestedName(filter, record.name));
    if ('error' in record && record.error) failures[isWanted ? 'reported' : 'unwanted']++;
    if (isWanted) report(record);
  };
  const executables = new Map<string, BuildMessage>();
  const buildErrors = new Set<string>();
  let binary: Libtest | undefined;

  const onBuild = (built: BuildMessage): void => {
    const { executable, message, manifest_path } = built;
    if (executable) executables.set(basename(executable), built);
    if (!message) return;
    process.stdout.write(message.rendered);
    // A library is built twice, with its tests and without.
    if (message.level !== 'error' || buildErrors.has(message.rendered)) return;
    buildErrors.add(message.rendered);
    const frames = message.spans
      .filter((span) => span.is_primary)
      .map((span) => ({ path: resolve(root, span.file_name), line: span.line_start }));
    const error = { message: message.rendered, frames };
    const place = { folder: dirname(manifest_path), file: frames[0]?.path, line: frames[0]?.line };
    reportIfWanted({ type: 'error', name: 'cargo build', ...place, error });
  };
  const begin = (crate: Pick<Crate, 'manifest_path'>, target: Target | undefined): void => {
    binary?.close();
    const folder = dirname(crate.manifest_path);
    binary = new Libtest(root, (test) => ({ ...subjectOf(test, target, root), folder }), reportIfWanted);
  };

  report({ type: 'start' });
  return {
    args: [
      ...own.filter((word) => selectors.length === 0 || !/^--(workspace|all)$/.test(word)),
      ...selectors,
      ...['--no-fail-fast', '--message-format=json', '--config=term.quiet=false'],
      ...['--', ...forBinary, ...(name ? ['--', name] : [])],
    ],
    onLine(printed) {
      const built = binary ? undefined : parseJsonLine<BuildMessage>(printed, 'reason');
      if (built) return onBuild(built);
      console.log(printed);
      const line = stripVTControlCharacters(printed);
      const words = / {5}Running (.+)/.exec(line)?.[1]?.split(/[\\/ ()`'"]/) ?? [];
      const started = words.map((word) => executables.get(word)).findLast(Boolean);
      const library = /^ +Doc-tests (\S+)$/.exec(line)?.[1];
      const documented = packages.find(({ targets }) =>
        targets.some((target) => isLibrary(target) && target.name === library),
      );
      if (started) begin(started, started.target);
      else if (documented) begin(documented, undefined);
      else binary?.take(line);
    },
    finish(code) {
      binary?.close();
      // Otherwise a build script or the linker failed, and the output tells how.
      if (binary || code === 0 || buildErrors.size > 0) report({ type: 'end' });
      return failures.unwanted > 0 && failures.reported === 0 ? 0 : code;
    },
  };
}

interface Target {
  name: string;
  kind: string[];
  src_path: string;
}

interface Crate {
  name: string;
  manifest_path: string;
  targets: Target[];
}

const texts = new Map<string, string>();

function isLibrary({ kind }: Target): boolean {
  return kind.some((word) => /lib$|^proc-macro$/.test(word));
}

/** The flags that leave out the crates, and if they can the targets, that hold none of `paths`. */
function selectorsFor(paths: string[], crates: Crate[]): string[] {
  const holds = (folder: string, path: string): boolean => isRequested({ paths: [folder] }, path);
  const innermostFirst = crates.toSorted((a, b) => b.manifest_path.length - a.manifest_path.length);
  const owners = paths.flatMap((path) => [
    ...crates.filter((crate) => holds(path, crate.manifest_path)),
    ...innermostFirst.filter((crate) => holds(dirname(crate.manifest_path), path)).slice(0, 1),
  ]);
  const tests = owners.flatMap(({ targets }) => targets).filter(({ kind }) => kind.includes('test'));
  const names = paths.map(
    (path) => tests.find((target) => holds(path, target.src_path) && path.endsWith('.rs'))?.name,
  );
  return [
    ...new Set(owners.map(({ name }) => `--package=${name}`)),
    ...(names.every(Boolean) ? names.map((name) => `--test=${name}`) : []),
  ];
}

/** With no target, it is a doctest. `line` is set if the source was seen to declare the test. */
function subjectOf(test: string, target: Target | undefined, root: string): RustTest {
  if (target) {
    // Two targets can hold the same module.
    const name = isLibrary(target) ? test : target.name + NAME_SEPARATOR + test;
    return { name, ...declarationOf(test.split('::'), target.src_path) };
  }
  const [, path = test, item, line] = /^(.+?) - (?:(.+) )?\(line (\d+)\)/.exec(test) ?? [];
  const name = `doc${NAME_SEPARATOR}${item ?? path}`;
  return { name, file: resolve(root, path), line: Number(line) || undefined, isDoctest: true };
}

/** Follows `mod` items from the target's root. What a macro declares stays with the file that calls it. */
function declarationOf(path: string[], rootFile: string): { file: string; line?: number } {
  const names = path.map((name) => name.replace(/^r#|[^\p{L}\p{N}_]/gu, ''));
  let [file, folder, offset] = [rootFile, dirname(rootFile), 0];
  const find = (pattern: string): RegExpExecArray | null =>
    Object.assign(new RegExp(pattern, 'g'), { lastIndex: offset }).exec(textOf(file));
  for (const name of names.slice(0, -1)) {
    const item = find(String.raw`(?:#\[path\s*=\s*"(.+?)"\][^;{]*?)?\bmod\s+(?:r#)?${name}\s*([;{])`);
    const moved = item?.[1] && resolve(offset > 0 ? folder : dirname(file), item[1]);
    const candidates = moved ? [moved] : [join(folder, `${name}.rs`), join(folder, name, 'mod.rs')];
    const own = item?.[2] === '{' ? undefined : candidates.find((candidate) => existsSync(candidate));
    folder = moved && own ? dirname(own) : join(folder, name);
    [file, offset] = own ? [own, 0] : [file, item ? item.index + 1 : offset];
  }
  const declared = find(String.raw`\bfn\s+(?:r#)?${names.at(-1)}\s*\(`);
  return { file, line: declared ? textOf(file).slice(0, declared.index).split('\n').length : undefined };
}

function textOf(file: string): string {
  const text = texts.get(file) ?? (existsSync(file) ? readFileSync(file, 'utf8') : '');
  texts.set(file, text);
  return text;
}

standInFor('cargo', cargoTest);
