// One failure, cut down to what helps to fix it.
import { isAbsolute, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import type { FailedTest, Location } from '../protocol/views';
import { clip, clipMiddle } from '../protocol/wording';
import { contains } from '../system/paths';
import type { Redactor } from '../system/redactor';
import type { ReportRecord } from './injected/contract';

const MAX_MESSAGE_CHARS = 1_200;
const MAX_FRAMES = 3;

export type FailureRecord = Extract<ReportRecord, { error: unknown }>;

export function describeFailure(
  record: FailureRecord,
  root: string,
  redactor: Redactor,
): FailedTest & { text: string } {
  const clean = (text: string): string => redactor.redact(stripVTControlCharacters(text));
  const frames = projectFrames(clean(record.error.stack), root);
  const inTestFile = frames.find((frame) => frame.path === record.file);
  const location =
    inTestFile ?? (record.file === undefined ? frames[0] : { path: record.file, line: record.line });
  const name = clip(clean(record.name), 300);
  const message = clipMiddle(clean(record.error.message).replace(/\n{2,}/g, '\n'), MAX_MESSAGE_CHARS);

  const trail = [
    ...frames.filter((frame) => frame !== location).slice(0, MAX_FRAMES),
    ...(location ? [location] : []),
  ];
  const places = new Set(trail.map(({ path, line }) => `at ${path}${line ? `:${line}` : ''}`));
  return { name, message, location, text: [`✗ ${name}`, message, ...places].join('\n') };
}

/** The stack's frames in the project's own files, innermost first. */
function projectFrames(stack: string, root: string): Location[] {
  return [...stack.matchAll(/^[ \t]+at (?:async )?(?:[^(\n]* \((.+):(\d+):\d+\)|(.+):(\d+):\d+)(?: \{)?$/gm)]
    .map((match) => ({ path: pathOf(match[1] ?? match[3] ?? ''), line: Number(match[2] ?? match[4]) }))
    .filter(
      ({ path }) => isAbsolute(path) && contains(root, path) && !path.includes(`${sep}node_modules${sep}`),
    );
}

function pathOf(source: string): string {
  try {
    return fileURLToPath(source);
  } catch {
    // CommonJS frames hold a plain path.
    return source;
  }
}
