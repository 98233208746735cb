// Wrappers such as react-scripts start jest with no command line, so we change the configuration that it has read.
import Module from 'node:module';
import { join } from 'node:path';
import { isNarrowed, readRequest, reportWriter, STAGE_VARIABLE } from '../../injected/contract';
import { fullNamePattern } from './records';

interface Configs {
  globalConfig: { reporters?: unknown[] };
  configs: object[];
}
interface JestConfig {
  readConfigs: (flags: Record<string, unknown>, ...rest: unknown[]) => Configs | Promise<Configs>;
}
type Load = (request: string, parent?: { filename?: string }, ...rest: unknown[]) => unknown;

const WHOLE_RUN_ONCE = {
  watch: false,
  watchAll: false,
  bail: 0,
  updateSnapshot: 'none',
  onlyChanged: false,
  onlyFailures: false,
  lastCommit: false,
  changedSince: undefined,
  changedFilesWithAncestor: false,
  passWithNoTests: true,
  // A verbose run prints what tests log, and keeps none of it for reporters.
  verbose: false,
};

export function watchForJest(): void {
  const loader = Module as unknown as { _load: Load };
  const load = loader._load;
  loader._load = (request, parent, ...rest) => {
    const loaded = load.call(Module, request, parent, ...rest);
    if (request !== 'jest-config' || !/@jest[\\/]core[\\/]/.test(parent?.filename ?? '')) return loaded;
    const original = loaded as JestConfig;
    const readConfigs: JestConfig['readConfigs'] = (flags, ...others) => {
      if (flags.listTests || flags.showConfig || flags.clearCache)
        return original.readConfigs(flags, ...others);
      delete process.env[STAGE_VARIABLE];
      // Not left to the reporter, which never starts if the configuration or the global set-up fails.
      reportWriter(readRequest())({ type: 'start' });
      const read = original.readConfigs(flags, ...others);
      return 'then' in read ? read.then(extend) : extend(read);
    };
    return Object.create(original, { readConfigs: { value: readConfigs } }) as unknown;
  };
}

function extend(read: Configs): Configs {
  const request = readRequest();
  const { reporters = [['default', {}]] } = read.globalConfig;
  const globalConfig = {
    ...read.globalConfig,
    ...WHOLE_RUN_ONCE,
    reporters: [...reporters, [join(__dirname, 'jest-reporter.js'), {}]],
    ...(request.name && { testNamePattern: fullNamePattern(request.name) }),
    ...(request.paths.length > 0 && { filter: join(__dirname, 'jest-filter.js'), skipFilter: false }),
    // A few tests cannot reach the coverage that is asked of them all.
    ...(isNarrowed(request) && { coverageThreshold: undefined }),
  };
  return {
    ...read,
    globalConfig,
    configs: read.configs.map((config) => ({ ...config, testLocationInResults: true })),
  };
}
