// Finds the files that a report names by a path or by a class.
import { realpathSync, statSync } from 'node:fs';
import { join, parse, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { globSync } from 'tinyglobby';
import { groupBy } from '../../system/groups';

export class SourceFiles {
  private byStem: Map<string, string[]> | undefined;

  constructor(private readonly folder: string) {}

  atPath(path: string): string | undefined {
    try {
      const file = path.startsWith('file:')
        ? fileURLToPath(path)
        : resolve(this.folder, path.replaceAll('\\', '/'));
      return statSync(file).isFile() ? realpathSync.native(file) : undefined;
    } catch {
      // It is some other text, or a file of the machine that built a library.
      return undefined;
    }
  }

  /** Takes `a.b.Outer$Inner` and `a.module.Class`, or else the one file that is named as the class is. */
  ofClass(name: string, near: string): string | undefined {
    const parts = name.replace(/[$+].*/, '').split(/[.\\]/);
    const namesakes = this.named(parts.at(-1) ?? '');
    return (
      this.endingIn(parts, near) ??
      this.endingIn(parts.slice(0, -1), near) ??
      (namesakes.length === 1 ? namesakes[0] : undefined)
    );
  }

  /** A Java frame gives a class, and a file's name with no folder. */
  inPackageOf(className: string, fileName: string, near: string): string | undefined {
    return this.endingIn([...className.split('.').slice(0, -1), parse(fileName).name], near);
  }

  /** Two modules can hold the same class, so the one nearest to the report wins. */
  private endingIn(parts: string[], near: string): string | undefined {
    const stepsUp = (file: string): number => relative(near, file).split(`..${sep}`).length;
    const ending = sep + parts.join(sep);
    return this.named(parts.at(-1) ?? '')
      .filter((file) => file.replace(/\.\w+$/, '').endsWith(ending))
      .sort((a, b) => stepsUp(a) - stepsUp(b))[0];
  }

  private named(stem: string): string[] {
    if (!this.byStem) {
      const ignore = '**/{node_modules,vendor,venv}';
      const options = { cwd: this.folder, ignore, followSymbolicLinks: false };
      const names = globSync('**/*.{java,kt,scala,groovy,cs,fs,php,py,rb,swift}', options).sort();
      const files = names.map((name) => join(this.folder, name));
      this.byStem = groupBy(files, (file) => parse(file).name);
    }
    return this.byStem.get(stem) ?? [];
  }
}
