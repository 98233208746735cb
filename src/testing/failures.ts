// Failures, cut down to what helps to fix them.
import { isAbsolute } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { FailedTest, Location } from '../protocol/views';
import { clip, clipMiddle } from '../protocol/wording';
import { groupBy } from '../system/groups';
import { contains } from '../system/paths';
import type { Redactor } from '../system/redactor';
import type { Failure } from './test-run';

const MAX_MESSAGE_CHARS = 1_200;
/** A compiler lists many errors in one message. */
const MAX_BUILD_ERROR_CHARS = 3_000;
const MAX_OUTPUT_CHARS = 500;
const MAX_FRAMES = 3;
const MAX_NAMES_IN_GROUP = 5;
/** With more kinds of failure than this, those that differ only in their values are grouped too. */
const MAX_EXACT_GROUPS = 15;
const INSTALLED = /[\\/](node_modules|site-packages|vendor)[\\/]/;

export interface Described extends FailedTest {
  output: string;
  /** The project's own frames, innermost first, with `location` among them. */
  frames: Location[];
}

export function describeFailure(failure: Failure, roots: string[], redactor: Redactor): Described {
  const { file, line, error } = failure;
  const clean = (text: string): string =>
    redactor.redact(stripVTControlCharacters(text)).replace(/\s*\n/g, '\n').trim();
  const frames = error.frames.filter(
    ({ path }) => isAbsolute(path) && !INSTALLED.test(path) && roots.some((root) => contains(root, path)),
  );
  const location =
    frames.find(({ path }) => path === file) ?? (file === undefined ? frames.at(-1) : { path: file, line });
  return {
    name: clip(clean(failure.name), 300),
    message: clipMiddle(
      clean(error.message),
      failure.type === 'error' ? MAX_BUILD_ERROR_CHARS : MAX_MESSAGE_CHARS,
    ),
    output: clipMiddle(clean(error.output ?? ''), MAX_OUTPUT_CHARS),
    location,
    frames: [...new Set([...frames.slice(0, MAX_FRAMES), ...(location ? [location] : [])])],
  };
}

/** One paragraph for each kind of failure. */
export function groupFailures(failures: Described[]): { text: string; size: number }[] {
  const groupedBy = (likeness: (message: string) => string): Described[][] => {
    const keyOf = ({ message, frames, location }: Described): string => {
      const thrownAt = frames.find(({ path }) => path !== location?.path);
      return `${likeness(message)}\0${thrownAt && placeOf(thrownAt)}`;
    };
    return [...groupBy(failures, keyOf).values()];
  };
  const exact = groupedBy((message) => message);
  const groups =
    exact.length > MAX_EXACT_GROUPS ? groupedBy((message) => message.replace(/\d+|'.*?'|".*?"/g, '')) : exact;
  return groups.map((group) => ({ text: describeGroup(group), size: group.length }));
}

function describeGroup([first, ...others]: Described[]): string {
  if (!first) return '';
  const { name, message, output, frames, location } = first;
  const places = new Set(frames.map((frame) => `at ${placeOf(frame)}`));
  const named = others.slice(0, MAX_NAMES_IN_GROUP - 1).map((other) => {
    const isNearby = other.location?.path === location?.path;
    const place =
      other.location && (isNearby ? `line ${other.location.line ?? '?'}` : placeOf(other.location));
    return `✗ ${other.name} (${other.message === message ? 'the same' : 'alike'}${place ? `, ${place}` : ''})`;
  });
  const rest = others.length - named.length;
  return [
    `✗ ${name}`,
    message,
    ...places,
    output && `It printed:\n${output}`,
    ...named,
    rest > 0 && `✗ and ${rest} more alike`,
  ]
    .filter(Boolean)
    .join('\n');
}

function placeOf({ path, line }: Location): string {
  return line ? `${path}:${line}` : path;
}
