import { dirname } from 'node:path';
import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import { contains, resolveLinks } from '../system/paths';
import { summarize } from '../testing/summary';
import { findSuites, type TestSettings } from '../testing/find-suites';
import { runScope } from '../testing/test-run';
import type { ToolContext } from './context';
import { statExisting } from './missing';

const schema = z.strictObject({
  path: z.string().describe('Absolute project folder, test folder or test file'),
  name: z.string().optional().describe('Only tests whose name holds this literal text'),
});
type Input = z.infer<typeof schema>;

export interface TestSetup {
  injectedFolder: string;
  /** Where the user sets the command, for error messages. */
  commandSetting: string;
  settingsFor(root: string): TestSettings & { testTimeout: number };
}

export function runTestsTool({ workspace, redactor }: ToolContext, setup: TestSetup): Tool<Input> {
  return {
    name: 'run_tests',
    description: "Run tests with the project's own command. Returns the totals and each failure.",
    schema,
    access: 'test',
    icon: 'beaker',
    verb: 'Test',
    async prepare({ path, name }: Input): Promise<PreparedCall> {
      const place = await workspace.locate(path);
      const folder = (await statExisting(place)).isDirectory() ? place.real : dirname(place.real);
      const root = await resolveLinks(place.root ?? folder);
      const settings = setup.settingsFor(place.root ?? folder);
      const suites = await findSuites(folder, root, settings);
      if (suites.length === 0)
        throw new Error(
          `No test runner was found for ${folder}. Give a project's folder, or ask the user to set ${setup.commandSetting}.`,
        );
      const fingerprint = JSON.stringify(suites);
      const isWhole = suites.every(({ cwd }) => contains(place.real, cwd));
      const scope = { suites, filter: { paths: isWhole ? [] : [place.real], name: name || undefined } };
      const run = async (signal: AbortSignal): Promise<ToolResult> => {
        if (JSON.stringify(await findSuites(folder, root, settings)) !== fingerprint) {
          throw new Error('Not run: the test script changed while this call waited. Call run_tests again.');
        }
        const options = {
          timeoutSeconds: settings.testTimeout,
          injectedFolder: setup.injectedFolder,
          outputFolder: workspace.outputFolder,
          redactor,
          signal,
          isCopy: false,
          onRecord: (): void => undefined,
        };
        return summarize(await runScope(scope, options), redactor);
      };
      return {
        subject: name ? `${name} in ${place.label}` : place.label,
        place,
        preview: { type: 'command', commands: suites },
        fingerprint,
        run,
      };
    },
  };
}
