// The message that takes the place of the earlier conversation. All but the summary comes straight from the log.
import { textIn, type Entry } from '../protocol/entries';
import { BYTES_PER_TOKEN } from '../protocol/spending';
import { clip, clipMiddle, count, listSome } from '../protocol/wording';

const MAX_FILES = 50;
const MAX_STEPS = 20;
const SHORTEST_CLIP_CHARS = 600;

export const SUMMARY_REQUEST = `[The context is full. Call no tool: write a summary that you will go on from, in place of the messages above. Say what the goal is, what is done, what you learned (with paths, names and exact errors), what failed and why, and what comes next. The user's messages, the changed files and the last test result are added for you. Be brief.]`;

interface Handover {
  /** The whole log, and the part of it that this stands for. */
  entries: readonly Entry[];
  dropped: readonly Entry[];
  /** Undefined when the model could not be asked. */
  summary: string | undefined;
  tokensForWords: number;
}

export function handoverText({ entries, dropped, summary, tokensForWords }: Handover): string {
  const maxChars = Math.max(tokensForWords * BYTES_PER_TOKEN, 3 * SHORTEST_CLIP_CHARS);
  return [
    '[This takes the place of the earlier conversation. Read a file again before you rely on its contents.]',
    section("The user's own words", usersWords(dropped, maxChars)),
    section('Your summary', summary ?? clipMiddle(lastSummary(entries), maxChars)),
    section('Your last steps', summary === undefined ? lastSteps(dropped) : ''),
    section('Files that you changed', listSome(changedFiles(entries), MAX_FILES)),
    section('Tests', testState(entries)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function section(title: string, text: string): string {
  return text && `## ${title}\n\n${text}`;
}

/** The first message sets the task, and the last ones steer it. Long ones are cut before any is left out. */
function usersWords(entries: readonly Entry[], maxChars: number): string {
  const all = entries.flatMap((entry) => {
    if (entry.type === 'user' && entry.attachments)
      return [`${entry.text}\n(With ${entry.attachments.map(({ label }) => label).join(', ')})`];
    if (entry.type === 'user' || entry.type === 'action') return [entry.text];
    return entry.type === 'decision' && entry.note ? [`(On rejecting a call) ${entry.note}`] : [];
  });
  const lengthOf = (texts: string[], most: number): number =>
    texts.reduce((sum, { length }) => sum + Math.min(length, most), 0);
  let most = maxChars;
  while (most > SHORTEST_CLIP_CHARS && lengthOf(all, most) > maxChars) most = Math.floor(most * 0.8);
  let [excess, omitted] = [lengthOf(all, most) - maxChars, 0];
  while (excess > 0 && omitted < all.length - 2) excess -= Math.min(all[++omitted]?.length ?? 0, most);
  const quoted = all.map((text) => clipMiddle(text, most).replace(/^/gm, '> '));
  if (omitted > 0) quoted.splice(1, omitted, `[${count(omitted, 'message')} left out]`);
  return quoted.join('\n\n');
}

function lastSummary(entries: readonly Entry[]): string {
  const replies = entries.filter((entry) => entry.type === 'reply');
  return textIn(
    replies.findLast(({ isSummary, stopReason }) => isSummary && stopReason === 'end_turn')?.content ?? [],
  );
}

export function lastSteps(entries: readonly Entry[]): string {
  const titles = new Map<string, string>();
  const steps: string[] = [];
  for (const entry of entries) {
    if (entry.type === 'call') titles.set(entry.callId, `${entry.title.verb} ${entry.title.subject}`);
    if (entry.type === 'result') steps.push(`${titles.get(entry.callId) ?? 'A call'}: ${entry.view.outcome}`);
    if (entry.type === 'reply' && entry.kept && textIn(entry.content))
      steps.push(`You said: ${textIn(entry.content)}`);
  }
  return steps
    .slice(-MAX_STEPS)
    .map((step) => `- ${clip(step, 300).replaceAll('\n', ' ')}`)
    .join('\n');
}

/** The latest first. A file that is back to what it was is left out. */
function changedFiles(entries: readonly Entry[]): string[] {
  const files = new Map<string, { first?: string; last?: string }>();
  for (const { path, before, after } of entries.flatMap((entry) =>
    entry.type === 'checkpoint' ? entry.steps : [],
  )) {
    const { first } = files.get(path) ?? { first: before?.hash };
    files.delete(path);
    files.set(path, { first, last: after?.hash });
  }
  return [...files]
    .filter(([, { first, last }]) => first !== last)
    .map(([path]) => path)
    .reverse();
}

function testState(entries: readonly Entry[]): string {
  const index = entries.findLastIndex(
    (entry) =>
      (entry.type === 'tests' || entry.type === 'result') && entry.view.tests && !entry.view.tests.isCopy,
  );
  const [run, ...later] = entries.slice(Math.max(index, 0));
  if (run?.type !== 'tests' && run?.type !== 'result') return '';
  const { failures = [], isNarrowed } = run.view.tests ?? {};
  const verdict = later.findLast((entry) => entry.type === 'verdict')?.verdict;
  return [
    `The last run${isNarrowed ? ', of part of the suite' : ''}: ${run.view.outcome}.`,
    failures.length > 0 &&
      `Failing: ${listSome(
        failures.map(({ name }) => name),
        10,
      )}.`,
    verdict && `Greenlight's verdict: ${verdict.status}. ${verdict.summary}`,
    later.some(({ type }) => type === 'checkpoint' || type === 'stale') && 'Files have changed since.',
  ]
    .filter(Boolean)
    .join(' ');
}
