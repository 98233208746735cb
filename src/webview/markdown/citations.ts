// Finds `path:line` in a model's text.
import type { Location } from '../../protocol/views';

// Of a list such as `3, 7-9`, the first is opened.
const LINES = /(?::L?|#L)(\d{1,9})(?::\d+)?(?:[-–]L?(\d{1,9}))?(?:, ?\d+(?:[-–]\d+)?)*$/;
// Starts only at the start of a word, which keeps the time linear. Routers name folders [id] and (group).
const IN_PROSE =
  /(?<![\p{L}\p{N}_@~$+./\\:\])-])((?:[A-Za-z]:)?(?:[\p{L}\p{N}_@~$+./\\-]|\[\[?[\w.-]+\]\]?|(?<=\/)\([\w.-]+\))+(?::L?|#L)\d+(?::\d+)?(?:[-–]L?\d+)?)/u;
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
