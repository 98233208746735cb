// Has any `ctest` build first, since it would run old programs, and then write JUnit XML.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { nearestWith } from '../../../system/paths';
import { loosePattern, readRequest, type ErrorRecord } from '../../injected/contract';
import { standInFor, type Invocation, type TestCommand } from '../../injected/shim';
import { readReport, reportWanted, SourceFiles } from '../../junit';

const RUNS_NO_TESTS = /^(-[NSh]$|--(show-only|version|help|list-presets|print-labels|script|build-and-test))/;
const OVERRULED = /^--(stop-on-failure|rerun-failed)$/;
/** As gcc and clang write it, and as MSVC does. */
const COMPILE_ERROR = /^(.+?)[:(](\d+)[\d:,)]* ?:? (?:fatal )?error\b/;

function ctest({ args, filter, report, ask }: Invocation): TestCommand | undefined {
  if (args.some((word) => RUNS_NO_TESTS.test(word))) return undefined;
  // It knows best which folder its flags and presets lead to.
  const start = /^Test project (.+)/m.exec(ask([...args, '-N']))?.[1]?.trim() ?? process.cwd();
  const folder = nearestWith(['CMakeCache.txt'], start);
  const sources = new SourceFiles(process.cwd());
  const configuration = args.find((_, index) => /^(-C|--build-config)$/.test(args[index - 1] ?? ''));
  const error = folder && build(folder, configuration, sources);
  if (error) {
    report(error);
    process.exit(1);
  }
  const reportFile = join(readRequest().reportFolder, `ctest-${process.pid}.xml`);
  report({ type: 'start' });
  if (filter.paths[0]) report({ type: 'unnarrowed' });
  return {
    args: [
      ...args.filter((word) => !OVERRULED.test(word)),
      ...['--output-on-failure', '--output-junit', reportFile],
      ...(filter.name ? ['-R', loosePattern(filter.name)] : []),
    ],
    onLine: (line) => console.log(line),
    finish(code) {
      const results = readReport(reportFile, sources);
      if (typeof results !== 'string') reportWanted([...results, { type: 'end' }], filter, report);
      return code;
    },
  };
}

function build(
  folder: string,
  configuration: string | undefined,
  sources: SourceFiles,
): ErrorRecord | undefined {
  // A scratch copy has the cache alone, and a glob in CMakeLists.txt finds a new file only when it is read again.
  for (const args of [[folder], ['--build', folder, ...(configuration ? ['--config', configuration] : [])]]) {
    const { status, stdout, stderr } = spawnSync('cmake', args, { encoding: 'utf8', maxBuffer: Infinity });
    const printed = `${stdout ?? ''}${stderr ?? ''}`;
    process.stdout.write(printed);
    if (status === 0) continue;
    const frames = printed.split('\n').flatMap((text) => {
      const [, name, line] = COMPILE_ERROR.exec(text) ?? [];
      const path = name && sources.atPath(name);
      return path ? { path, line: Number(line) } : [];
    });
    // Make passes a compiler's errors on to stderr, and Ninja to stdout.
    const message = /error|undefined/i.test(stderr ?? '') ? stderr : printed;
    return { type: 'error', name: 'cmake --build', error: { message, frames: frames.slice(0, 1) } };
  }
  return undefined;
}

standInFor('ctest', ctest);
