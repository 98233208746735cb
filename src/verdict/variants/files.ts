// Parts of the variants' files: the one test that the model is shown, and what the project gets.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { VariantFile, Variants } from '../../protocol/verdict';
import { NAME_SEPARATOR } from '../../runners/injected/contract';
import { resolveLinks } from '../../system/paths';
import { codeOf } from '../../system/util';
import { outlineOf, type Unit } from '../reading/outline';

/** The code of one test. Undefined where that cannot be told from the others, as a row of a table cannot. */
export async function codeOfTest(name: string, file: VariantFile): Promise<string | undefined> {
  const [unit] = (await testsIn(file)).filter((each) => isNamed(each, name));
  return unit && file.content.slice(unit.from, unit.to);
}

/** Writes them without the control and the flaky ones, and gives their names. It replaces no file. */
export async function addToProject({ files, leftOut }: Variants): Promise<string[]> {
  const added = [];
  for (const file of files) {
    const tests = await testsIn(file);
    const unwanted = tests.filter((unit) => leftOut.some((name) => isNamed(unit, name)));
    if (/must_?fail/i.test(file.name) || (tests.length > 0 && unwanted.length === tests.length)) continue;
    const text = unwanted.reduceRight(
      (rest, { from, to }) => rest.slice(0, from).trimEnd() + (rest.slice(to).replace(/^;/, '') || '\n'),
      file.content,
    );
    if ((await resolveLinks(file.path)) !== file.path)
      throw new Error(`${file.name} now leads through a link, so it was not added.`);
    await mkdir(dirname(file.path), { recursive: true });
    await writeFile(file.path, text, { flag: 'wx' }).catch((error: unknown) => {
      throw codeOf(error) === 'EEXIST'
        ? new Error(`${file.name} exists already, so it was not added.`)
        : error;
    });
    added.push(file.name);
  }
  return added;
}

async function testsIn({ name, content }: VariantFile): Promise<Unit[]> {
  return ((await outlineOf(name, content)) ?? []).filter(({ hasTests }) => hasTests);
}

/** A runner puts the names of the groups first. */
function isNamed({ name }: Unit, reported: string): boolean {
  return reported === name || [NAME_SEPARATOR, '::', '.'].some((sign) => reported.endsWith(sign + name));
}
