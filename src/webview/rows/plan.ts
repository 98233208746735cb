import type { Row } from '../../protocol/transcript';

/** The model is asked for the heading "## Plan", and may word it or mark it up its own way. */
const HEADING = /^(#+ |\*\*)?((the|my|proposed|implementation|action) )?plan\b(\W*$| ?[:–—] | (to|for) )/im;
const LIST = /^(\d+[.)]|[-*]) .*\n[^]*^(\d+[.)]|[-*]) /m;
const ASKS_FOR_PLAN = /^\W*(please )?plan\b|\b(a|your) plan\b|\bplan (how|to|for|out)\b/i;
const LEADS_IN = /\bplan\b.{0,80}:\s*$/im;

/** Whether the last turn ended by itself, with a plan rather than an answer. */
export function endsWithPlan(rows: Row[]): boolean {
  const start = rows.findLastIndex(({ kind }) => kind === 'user');
  const [asked, last] = [rows[start], rows.findLast(({ kind }) => kind !== 'spending' && kind !== 'summary')];
  if (last?.kind !== 'text') return false;
  const isAskedFor = asked?.kind === 'user' && ASKS_FOR_PLAN.test(asked.entry.text);
  return HEADING.test(last.text) || ((isAskedFor || LEADS_IN.test(last.text)) && LIST.test(last.text));
}
