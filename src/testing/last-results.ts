import { clip } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { isGreen } from './doubts';
import { idOf, passesById, testsOf, type TestRun } from './test-run';

const MAX_NAMES = 5;

/** How each test did when it last ran, to tell the model what is new. */
export class LastResults {
  private readonly results = new Map<string, { passed: boolean; generation: number }>();

  /** Takes a run in, and gives a line for each kind of news. `generation` stands for the files that it ran on. */
  update(run: TestRun, generation: number, redactor: Redactor): string[] {
    const news = {
      'Newly fixed': [] as string[],
      'Newly broken': [] as string[],
      'Flaky, since no file changed': [] as string[],
    };
    const names = new Map(testsOf(run).map((test) => [idOf(test), test.name]));
    for (const [id, passed] of passesById(run)) {
      const last = this.results.get(id);
      this.results.set(id, { passed, generation });
      if (last?.passed !== !passed) continue;
      const kind =
        last.generation === generation
          ? 'Flaky, since no file changed'
          : passed
            ? 'Newly fixed'
            : 'Newly broken';
      news[kind].push(clip(redactor.redact(names.get(id) ?? ''), 80));
    }
    return Object.entries(news).flatMap(([kind, list]) => {
      const rest = list.length > MAX_NAMES ? `; and ${list.length - MAX_NAMES} more` : '';
      // After a pass, the names would tell nothing.
      return list.length > 0
        ? [`${kind}: ${isGreen(run) ? list.length : list.slice(0, MAX_NAMES).join('; ') + rest}.`]
        : [];
    });
  }
}
