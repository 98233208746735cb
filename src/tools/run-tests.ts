import { dirname } from 'node:path';
import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import type { Suite } from '../runners/runner';
import { contains } from '../system/paths';
import type { Bench } from '../verdict/bench';
import type { ToolContext } from './context';
import { statExisting } from './missing';

const schema = z.strictObject({
  path: z.string().describe('Absolute project folder, test folder or test file'),
  name: z.string().optional().describe('Only tests whose name holds this literal text'),
});
type Input = z.infer<typeof schema>;

type FindSuites = (folder: string, root: string | undefined, signal: AbortSignal) => Promise<Suite[]>;

export function fingerprintsOf(suites: Suite[]): string[] {
  return suites.map((suite) => JSON.stringify(suite));
}

export function runTestsTool(context: ToolContext, bench: Bench, findSuites: FindSuites): Tool<Input> {
  return {
    name: 'run_tests',
    description: "Run tests with the project's own command. Returns the totals and each failure.",
    schema,
    access: 'test',
    icon: 'beaker',
    verb: 'Test',
    async prepare({ path, name }: Input, signal: AbortSignal): Promise<PreparedCall> {
      const place = await context.workspace.locate(path);
      const folder = (await statExisting(context, place, signal)).isDirectory()
        ? place.real
        : dirname(place.real);
      const suites = await findSuites(folder, place.root, signal);
      const fingerprints = fingerprintsOf(suites);
      const isWhole = suites.every(({ cwd }) => contains(place.real, cwd));
      const filter = { paths: isWhole ? [] : [place.real], name: name || undefined };

      const run = async (): Promise<ToolResult> => {
        if (fingerprintsOf(await findSuites(folder, place.root, signal)).join() !== fingerprints.join())
          throw new Error('Not run: the test script changed while this call waited. Call run_tests again.');
        return bench.tellModel(await bench.run({ suites, filter }, signal));
      };
      return {
        subject: name ? `${name} in ${place.label}` : place.label,
        place,
        preview: { type: 'command', commands: suites },
        fingerprints,
        run,
      };
    },
  };
}
