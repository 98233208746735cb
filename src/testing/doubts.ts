// Why a run's totals may not be the whole story. A run with a doubt is never called a pass.
import { isNarrowed, type ReportRecord } from './injected/contract';
import type { SuiteRun } from './suite-run';
import { hasFailures, testsOf, type TestRun } from './test-run';

export const DOUBT_LABELS = {
  stopped: 'Stopped',
  timeout: 'Timed out',
  noResults: 'No results',
  noReport: 'No report',
  endedEarly: 'Ended early',
  badExit: 'Command failed',
  only: 'Only some ran',
  noTests: 'No tests ran',
};

export interface Doubt {
  kind: keyof typeof DOUBT_LABELS;
  /** For the model. */
  text: string;
  /** The suite whose output tells more. */
  part?: SuiteRun;
  file?: string;
}

/** The gravest comes first. */
export function doubtsAbout(run: TestRun): Doubt[] {
  const hasResults = run.parts.some(({ records }) => records.length > 0);
  const doubts = run.parts
    .flatMap((part) => doubtAbout(part) ?? [])
    // In a monorepo, some package's test script only checks types or says that there are none.
    .filter(({ kind, part }) => !(kind === 'noResults' && part?.exit.code === 0 && hasResults));
  const order = Object.keys(DOUBT_LABELS);
  if (doubts.length > 0) return doubts.sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  if (run.parts.some(hasFailures) || testsOf(run).some(({ status }) => status === 'passed')) return [];
  const advice = isNarrowed(run.scope.filter)
    ? " Check path and name (a subtest needs its parent's name alone), or run the whole project."
    : '';
  return [{ kind: 'noTests', text: `NO TESTS RAN, which is not a pass.${advice}`, part: run.parts[0] }];
}

export function isGreen(run: TestRun): boolean {
  return doubtsAbout(run).length === 0 && !run.parts.some(hasFailures);
}

function doubtAbout(part: SuiteRun): Doubt | undefined {
  const { suite, filter, records, exit } = part;
  const amountOf = (type: ReportRecord['type']): number =>
    records.filter((record) => record.type === type).length;
  const doubt = (kind: Doubt['kind'], text: string, file?: string): Doubt => ({ kind, text, part, file });
  const exited = `\`${suite.command}\`${suite.cwd === suite.root ? '' : ` in ${suite.cwd}`} exited with ${exit.code}`;
  const quitter = records.find((record) => record.type === 'exit');
  const unread = records.find((record) => record.type === 'noReport');

  if (exit.interruption === 'stopped') return doubt('stopped', 'Stopped by the user before it finished.');
  if (exit.interruption === 'timeout')
    return doubt('timeout', 'TIMED OUT. Look for a hang, or run fewer tests.');
  if (records.length === 0 && exit.code !== 0)
    return doubt(
      'noResults',
      `FAILED: ${exited}, with no per-test results. Look for a build or set-up error:`,
    );
  if (records.length === 0) {
    const unnarrowed = isNarrowed(filter) ? ', and may not have been narrowed by path or name' : '';
    return doubt('noResults', `${exited}. It gave no per-test results${unnarrowed}, so judge by its output:`);
  }
  if (unread) return doubt('noReport', `NO REPORT: ${exited}. ${unread.reason}`);
  if (amountOf('start') > amountOf('end'))
    return doubt('endedEarly', `INCOMPLETE: ${exited} before all the tests had run.`);
  if (quitter) {
    const text = `INCOMPLETE: process.exit() was called while ${quitter.file} ran, so some of its tests may not have.`;
    return doubt('endedEarly', text, quitter.file);
  }
  if (hasFailures(part)) return undefined;
  // Several runners exit with an error when a filter matches nothing.
  const matchedNothing = isNarrowed(filter) && amountOf('test') === 0;
  const hint = isNarrowed(filter) ? ' A coverage threshold can fail on part of a suite.' : '';
  if (exit.code !== 0 && !matchedNothing)
    return doubt('badExit', `FAILED: ${exited}, though no test failed.${hint}`);
  if (amountOf('only') > 0)
    return doubt('only', 'INCOMPLETE: .only in a test file kept the other tests from running.');
  return undefined;
}
