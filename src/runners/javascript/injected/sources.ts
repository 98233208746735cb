// Leads from a file that ran to the source that it was compiled from, and to its package.
import fs from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isRequested, SUITE_FOLDER_VARIABLE, type Filter, type TestError } from '../../injected/contract';

const OUTPUT_FOLDER = /^[._]?(dist|build|built|out|lib|compiled|te?mp)\b|-(dist|build|out)$/;

// Taken now, before a test can stub them.
const { existsSync, readFileSync, realpathSync } = fs;
const suiteFolder = process.env[SUITE_FOLDER_VARIABLE] ?? '';

export const originOf = remembered((ran): { file: string; folder?: string } => {
  const real = existsSync(ran) ? realpathSync.native(ran) : ran;
  const [source, ...others] = sourceMapOf(real)?.payload.sources ?? [];
  const file = source && others.length === 0 && existsSync(source) ? source : (sourceByName(real) ?? real);
  return { file, folder: packageOf(dirname(file)) };
});

export function isRequestedFile(filter: Filter, ran: string): boolean {
  return (
    filter.paths.length === 0 ||
    isRequested(filter, realpathSync.native(ran)) ||
    isRequested(filter, originOf(ran).file)
  );
}

export function originalPlace(pathOrUrl: string, line: number, column = 1): TestError['frames'][number] {
  const path = pathOf(pathOrUrl);
  const entry = sourceMapOf(path)?.findEntry(line - 1, column - 1);
  return entry && 'originalSource' in entry && entry.originalSource
    ? { path: entry.originalSource, line: entry.originalLine + 1 }
    : { path, line };
}

export function pathOf(source: string): string {
  try {
    return fileURLToPath(source);
  } catch {
    // CommonJS frames hold a plain path. Vite's have forward slashes on Windows too.
    return isAbsolute(source) ? resolve(source) : source;
  }
}

/** Gives '' for a file that cannot be read. */
export function textOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/** Its sources are absolute. */
const sourceMapOf = remembered((file): SourceMap | undefined => {
  if (!/\.[cm]?js$/.test(file) || file.includes(`${sep}node_modules${sep}`)) return undefined;
  const url = /^\/\/# sourceMappingURL=(\S+)\s*(?![^])/m.exec(textOf(file))?.[1];
  if (!url) return undefined;
  try {
    const inline = /^data:.*base64,(.*)/.exec(url)?.[1];
    const mapFile = inline ? file : resolve(dirname(file), decodeURIComponent(url));
    const payload = JSON.parse(
      inline ? Buffer.from(inline, 'base64').toString() : textOf(mapFile),
    ) as SourceMapPayload;
    const sources = payload.sources.map((source) =>
      resolve(dirname(mapFile), payload.sourceRoot ?? '', pathOf(source)),
    );
    return sources.some((source) => existsSync(source)) ? new SourceMap({ ...payload, sources }) : undefined;
  } catch {
    // A missing or broken map is as good as none.
    return undefined;
  }
});

/** With no source map, `dist/a.test.js` is taken to come from the likes of `src/a.test.ts`. */
function sourceByName(file: string): string | undefined {
  if (!/\.[cm]?js$/.test(file)) return undefined;
  const folder = packageOf(dirname(file)) ?? suiteFolder;
  const [first = '', ...rest] = relative(folder, file).split(sep);
  const moved = OUTPUT_FOLDER.test(first) ? ['', 'src', 'test', 'tests'] : [];
  return [file, ...moved.map((name) => join(folder, name, ...rest))]
    .flatMap((path) => [path.replace(/js$/, 'ts'), path.replace(/js$/, 'tsx')])
    .find((path) => existsSync(path));
}

/** A package.json that only sets `type` makes no package. */
const packageOf = remembered((folder): string | undefined => {
  if (!folder.startsWith(suiteFolder + sep)) return undefined;
  return /"(name|scripts)"\s*:/.test(textOf(join(folder, 'package.json')))
    ? folder
    : packageOf(dirname(folder));
});

function remembered<Value>(find: (path: string) => Value): (path: string) => Value {
  const known = new Map<string, Value>();
  return (path) => {
    if (!known.has(path)) known.set(path, find(path));
    return known.get(path) as Value;
  };
}
