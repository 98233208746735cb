// A test run in few words: totals and failures for the model, and the same for the panel.
import type { ResultView } from '../protocol/views';
import { count } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { describeFailure, type FailureRecord } from './failures';
import type { ReportRecord } from './injected/contract';
import type { TestPlan, TestRun } from './test-run';

const MAX_FAILURE_CHARS = 10_000;

export interface Summary {
  text: string;
  isError: boolean;
  view: ResultView;
}

export function summarize(plan: TestPlan, run: TestRun, root: string, redactor: Redactor): Summary {
  const { records, exit, output } = run;
  const failures = records.filter((record): record is FailureRecord => 'error' in record);
  const totals = totalsOf(records);
  const doubt = doubtAbout(plan, run, failures.length > 0);
  const isError = exit.interruption !== undefined;
  if (!doubt && failures.length === 0)
    return { text: `PASSED: ${totals}.`, isError, view: { outcome: totals, tone: 'good' } };

  const shown: ReturnType<typeof describeFailure>[] = [];
  let chars = 0;
  for (const failure of causesFirst(failures)) {
    if (chars > MAX_FAILURE_CHARS) break;
    const described = describeFailure(failure, root, redactor);
    shown.push(described);
    chars += described.text.length;
  }
  const paragraphs = [
    doubt ? [doubt.text, totals && `Results: ${totals}.`].filter(Boolean).join(' ') : `FAILED: ${totals}.`,
    ...shown.map(({ text }) => text),
    failures.length > shown.length ? `[${failures.length - shown.length} more are in the full log.]` : '',
    doubt ? output.excerpt() || '[No output.]' : `Full log: ${output.path}`,
  ];
  return {
    text: paragraphs.filter(Boolean).join('\n\n'),
    isError,
    view: {
      outcome: doubt?.outcome ?? totals,
      tone: exit.interruption !== 'stopped' && (exit.code !== 0 || failures.length > 0) ? 'bad' : undefined,
      failures: shown.map(({ name, message, location }) => ({ name, message, location })),
    },
  };
}

/** One broken hook can cancel hundreds of tests, which all say the same. */
function causesFirst(failures: FailureRecord[]): FailureRecord[] {
  const ofKind = (kind: string): FailureRecord[] =>
    failures.filter((failure) => (failure.type === 'test' ? failure.status : failure.type) === kind);
  return [...ofKind('error'), ...ofKind('failed'), ...ofKind('cancelled').slice(0, 1)];
}

function totalsOf(records: ReportRecord[]): string {
  const tests = (['failed', 'cancelled', 'passed', 'skipped'] as const).flatMap((status) => {
    const amount = records.filter((record) => record.type === 'test' && record.status === status).length;
    return amount > 0 ? [`${amount} ${status}`] : [];
  });
  const errors = records.filter((record) => record.type === 'error').length;
  return [...(errors > 0 ? [count(errors, 'error')] : []), ...tests].join(', ');
}

/** Why the totals are not the whole story, if they are not. A run with a doubt is never called a pass. */
function doubtAbout(
  plan: TestPlan,
  { records, exit }: TestRun,
  hasFailures: boolean,
): { text: string; outcome: string } | undefined {
  const amountOf = (type: ReportRecord['type']): number =>
    records.filter((record) => record.type === type).length;
  const isFiltered = (plan.path ?? plan.name) !== undefined;
  const exited = `\`${plan.command.command}\` exited with ${exit.code}`;

  if (exit.interruption === 'stopped')
    return { outcome: 'Stopped', text: 'Stopped by the user before it finished.' };
  if (exit.interruption === 'timeout') {
    return {
      outcome: 'Timed out',
      text: `TIMED OUT after ${plan.timeoutSeconds} s. Look for a hang, or run fewer tests.`,
    };
  }
  if (records.length === 0) {
    const scope = isFiltered ? ', and was not narrowed by path or name' : '';
    return {
      outcome: `Exit ${exit.code}`,
      text: `${exited}. It gave no per-test results${scope}, so judge by its output:`,
    };
  }
  if (amountOf('start') > amountOf('end')) {
    return { outcome: 'Ended early', text: `INCOMPLETE: ${exited} before all the tests had run.` };
  }
  const quitter = records.find((record) => record.type === 'exit');
  if (quitter) {
    const text = `INCOMPLETE: process.exit() was called while ${quitter.file} ran, so some of its tests may not have.`;
    return { outcome: 'Ended early', text };
  }
  if (hasFailures) return undefined;
  if (exit.code !== 0)
    return { outcome: `Exit ${exit.code}`, text: `FAILED: ${exited}, though no test failed.` };
  if (amountOf('only') > 0)
    return {
      outcome: 'Only some ran',
      text: 'INCOMPLETE: .only in a test file kept the other tests from running.',
    };
  if (records.some((record) => record.type === 'test' && record.status === 'passed')) return undefined;
  const advice = isFiltered
    ? ` Check path and name (a subtest needs its parent's name alone), or run all of ${plan.command.cwd}.`
    : '';
  return { outcome: 'No tests ran', text: `NO TESTS RAN, which is not a pass.${advice}` };
}
