// Which file holds a Rust test, and which of Cargo's targets holds a file.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isRequested, NAME_SEPARATOR, type TestRecord } from './contract';

export interface Target {
  name: string;
  kind: string[];
  src_path: string;
}

export interface Crate {
  name: string;
  manifest_path: string;
  targets: Target[];
}

export type RustTest = Omit<TestRecord, 'type' | 'status'>;

const texts = new Map<string, string>();

export function isLibrary({ kind }: Target): boolean {
  return kind.some((word) => /lib$|^proc-macro$/.test(word));
}

/** The flags that leave out the crates, and if they can the targets, that hold none of `paths`. */
export function selectorsFor(paths: string[], crates: Crate[]): string[] {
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
export function subjectOf(test: string, target: Target | undefined, root: string): RustTest {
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
