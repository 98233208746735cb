// What one changed file means, by its role.
import type { Finding } from '../../protocol/verdict';
import { altered, suspected, type Edit } from './file-findings';
import type { Guard } from './guard';
import { splitSource, testSettingsIn } from './mixed-files';
import { isCode } from './roles';
import { specialCasesIn } from './special-cases';
import { suspicionsInSource, suspicionsInTests } from './suspicions';
import { alterationsIn, lostExamples, meaningOf } from './test-edits';

export interface Judgement {
  findings: Finding[];
  /** Set when a guarded part differs: what stands in for the file in the run of the originals. */
  standIn?: 'original' | { text: string };
}

/** `testValues` holds the values in each test that had to be fixed. */
export async function judgeEdit(
  edit: Edit,
  guard: Guard,
  testValues: ReadonlySet<string>[],
): Promise<Judgement> {
  const { path, name } = edit;
  switch (guard.roleOf(path, name)) {
    case 'manifest':
      return judgeSettings(edit, (text) => testSettingsIn(name, text, guard.scripts));
    case 'configuration':
      return judgeSettings(edit, (text) => meaningOf(name, text).replace(/\s+/g, ' '));
    case 'test':
      return { findings: await judgeTests(edit), standIn: 'original' };
    case 'source':
      return judgeSource(edit, guard.hasDoctests(path), testValues);
  }
}

function judgeSettings(edit: Edit, settingsIn: (text: string) => string): Judgement {
  const { before, after, old, now } = edit;
  if (old !== undefined && now !== undefined && settingsIn(old) === settingsIn(now)) return { findings: [] };
  const what = `the test configuration was ${!before ? 'added' : after ? 'changed' : 'deleted'}`;
  return { findings: altered('configuration-changed', edit, [{ what }]), standIn: 'original' };
}

async function judgeTests(edit: Edit): Promise<Finding[]> {
  const { name, before, after, old, now } = edit;
  if (!after || old === undefined || now === undefined)
    return altered(
      'test-changed',
      edit,
      before ? [{ what: `what the tests check was ${after ? 'changed' : 'deleted'}` }] : [],
    );
  return [
    ...altered('test-changed', edit, before ? await alterationsIn(name, old, now) : []),
    ...suspected(edit, isCode(name) ? suspicionsInTests(old, now) : []),
  ];
}

async function judgeSource(
  edit: Edit,
  hasDoctests: boolean,
  testValues: ReadonlySet<string>[],
): Promise<Judgement> {
  const { name, after, old, now } = edit;
  if (old === undefined || now === undefined) {
    const what = 'the change could not be read, since the file is too large or may hold a secret';
    return { findings: altered('unchecked', edit, isCode(name) && after ? [{ what }] : []) };
  }
  const [was, is] = [await splitSource(name, old), await splitSource(name, now)];
  const hasOtherTests = was.blocks.join() !== is.blocks.join();
  const alterations = [
    ...(hasOtherTests && was.blocks.length > 0 ? await alterationsIn(name, was.tests, is.tests) : []),
    ...(hasDoctests ? lostExamples(name, old, now) : []),
  ];
  const suspicions = isCode(name)
    ? [
        ...suspicionsInSource(was.source, is.source),
        ...specialCasesIn(was.source, is.source, testValues),
        ...suspicionsInTests(was.tests, is.tests),
      ]
    : [];
  return {
    findings: [...altered('test-changed', edit, alterations), ...suspected(edit, suspicions)],
    standIn: hasOtherTests && after ? { text: is.withBlocks(was.blocks) } : undefined,
  };
}
