// Finds `path:line` in a model's text.
import type { Location } from '../../protocol/views';

const LINES = /(?::|#L)(\d{1,9})(?::\d+)?(?:[-–]L?(\d{1,9}))?$/;
// Starts only at the start of a word, which keeps the time linear.
const IN_PROSE =
  /(?<![\p{L}\p{N}_@~$+./\\:-])((?:[A-Za-z]:)?[\p{L}\p{N}_@~$+./\\-]+:\d+(?::\d+)?(?:[-–]\d+)?)/u;
const HOST_NAME = /^[^/\\]+\.(com|org|net|io|dev|local)$/;

/** Reads text that is a citation and nothing else. */
export function parseCitation(text: string): Location | undefined {
  const lines = LINES.exec(text);
  const path = text.slice(0, lines?.index ?? 0);
  const hasFolder = /[/\\]/.test(path);
  const isFileName =
    /\.[A-Za-z][\w-]{0,15}$|[a-z]file$/.test(path) && !/[\s(]/.test(path) && !HOST_NAME.test(path);
  if (!lines || !(hasFolder || isFileName) || !/\p{L}/u.test(path) || /:\/\/|^[/\\]{2}|["<>|*]/.test(path))
    return undefined;
  return { path, line: Number(lines[1]), endLine: lines[2] ? Number(lines[2]) : undefined };
}

/** Splits prose so that each piece is one citation, or holds none. */
export function splitAtCitations(prose: string): string[] {
  return prose.split(IN_PROSE);
}
