import { dirname } from 'node:path';
import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import type { CommandPreview } from '../protocol/views';
import { resolveLinks } from '../system/paths';
import { summarize } from '../testing/summary';
import { findTestCommand } from '../testing/test-command';
import { runTestCommand, type TestPlan } from '../testing/test-run';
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
  settingsFor(root: string): { testCommand: string; testTimeout: number };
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
      const { testCommand, testTimeout } = setup.settingsFor(place.root ?? folder);
      const find = (): Promise<CommandPreview | undefined> => findTestCommand(folder, root, testCommand);
      const command = await find();
      if (!command) {
        throw new Error(
          `No package.json in or above ${folder} has a test script. Give the folder of one that has, or ask the user to set ${setup.commandSetting}.`,
        );
      }

      const fingerprint = JSON.stringify(command);
      const plan: TestPlan = {
        command,
        path: place.real === command.cwd ? undefined : place.real,
        name: name || undefined,
        timeoutSeconds: testTimeout,
        injectedFolder: setup.injectedFolder,
        outputFolder: workspace.outputFolder,
      };
      const run = async (signal: AbortSignal): Promise<ToolResult> => {
        if (JSON.stringify(await find()) !== fingerprint) {
          throw new Error('Not run: the test script changed while this call waited. Call run_tests again.');
        }
        return summarize(plan, await runTestCommand(plan, redactor, signal), root, redactor);
      };
      return {
        subject: name ? `${name} in ${place.label}` : place.label,
        place,
        preview: command,
        fingerprint,
        run,
      };
    },
  };
}
