// The jobs that start with a test run: a fix, a plain run, and checking again.
import type { Ending } from '../protocol/entries';
import type { FixRequest } from '../protocol/verdict';
import type { TestScope } from '../runners/test-run';
import { fingerprintsOf } from '../tools/run-tests';
import { hideSecrets } from './connect';
import type { Dialogue } from './dialogue';
import { Fix } from './fix';
import type { Host } from './host';
import type { Toolbox } from './toolbox';
import { DONE, type Job, type Turn } from './turns';

export class TestJobs {
  constructor(
    private readonly host: Host,
    private readonly toolbox: Toolbox,
    private readonly dialogue: Dialogue,
  ) {}

  fix(request: FixRequest, isResumed = false): Job {
    const { bench, referee } = this.toolbox;
    const fix = new Fix(
      request,
      bench,
      referee,
      (signal) => this.scopeFor(request.folder, signal),
      isResumed,
    );
    return this.job((turn) => fix.run(turn));
  }

  /** What a stored conversation left unfinished: a fix, or else a plain run. */
  resumed(fix: FixRequest | undefined): Job {
    return fix ? this.fix(fix, true) : this.run();
  }

  run(): Job {
    return this.job(async ({ signal }) => {
      await this.toolbox.bench.run(await this.scopeFor(undefined, signal), signal, 'everything');
    });
  }

  verify(): Job {
    return this.job(({ signal }) =>
      this.toolbox.referee.verify(() => this.scopeFor(undefined, signal), signal),
    );
  }

  private job(work: (turn: Turn) => Promise<Ending | void>): Job {
    const { host } = this;
    return async (turn) => {
      if (host.mode() === 'read')
        throw new Error('Tests cannot run in Read only mode. Choose another mode, and retry.');
      // The tests may print the key, and run before any request needs it.
      hideSecrets(host, await host.apiKey().catch(() => undefined));
      this.dialogue.begin();
      return (await work(turn)) ?? DONE;
    };
  }

  /** Asking for a run approves its command. */
  private async scopeFor(folder: string | undefined, signal: AbortSignal): Promise<TestScope> {
    const scope = await this.toolbox.projects.scopeFor(folder, signal);
    this.toolbox.permissions.approve(fingerprintsOf(scope.suites));
    return scope;
  }
}
