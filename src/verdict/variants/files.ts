// Parts of the variants' files: the one test that the model is shown, and what the project gets.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { VariantFile, Variants } from '../../protocol/verdict';
import { NAME_SEPARATOR } from '../../runners/injected/contract';
import { resolveLinks } from '../../system/paths';
import { outlineOf, type Unit } from '../reading/outline';
import { CONTROL } from './trial';

const COMMENTS_AT_END = /(\n[ \t]*(\/\/|# ).*)+$/;

/** The code of one test. Undefined where that cannot be told from the others, as a row of a table cannot. */
export async function codeOfTest(name: string, file: VariantFile): Promise<string | undefined> {
  const units = await outlineOf(file.name, file.content);
  const unit = units?.find((each) => each.hasTests && isNamed(each, name));
  return unit && file.content.slice(unit.from, unit.to);
}

/** The files without the control and the tests that were dropped. */
export async function withoutLeftOut({ files, leftOut }: Variants): Promise<VariantFile[]> {
  const kept = [];
  for (const file of files) {
    const units = (await outlineOf(file.name, file.content)) ?? [];
    const tests = units.filter(({ hasTests }) => hasTests);
    const unwanted = tests.filter((unit) => leftOut.some((name) => isNamed(unit, name)));
    if (CONTROL.test(file.name) || (tests.length > 0 && unwanted.length === tests.length)) continue;
    // A group goes with its last test, since Python allows no empty class.
    const cuts = unwanted.map((unit) => {
      const isLast = tests.every(
        (other) => !`${other.scope}/`.startsWith(`${unit.scope}/`) || unwanted.includes(other),
      );
      const group = units.find(
        ({ kind, scope, name }) => kind === 'group' && `${scope}/${name}` === unit.scope,
      );
      return isLast && group
        ? {
            from: group.from,
            to: group.from + file.content.slice(group.from, group.node.to).trimEnd().length,
          }
        : unit;
    });
    const content = [...new Map(cuts.map((cut) => [cut.from, cut])).values()].reduceRight(
      (rest, { from, to }) =>
        rest.slice(0, from).trimEnd().replace(COMMENTS_AT_END, '').trimEnd() +
        (rest.slice(to).replace(/^;/, '') || '\n'),
      file.content,
    );
    kept.push({ ...file, content });
  }
  return kept;
}

/** It replaces no file. */
export async function writeNew({ path, name, content }: VariantFile): Promise<void> {
  if ((await resolveLinks(path)) !== path)
    throw new Error(`${name} now leads through a link, so it was not added.`);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content, { flag: 'wx' });
}

/** A runner puts the names of the groups first. */
function isNamed({ name }: Unit, reported: string): boolean {
  return reported === name || [NAME_SEPARATOR, '::', '.'].some((sign) => reported.endsWith(sign + name));
}
