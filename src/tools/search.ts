import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import { clip } from '../protocol/wording';
import { ripgrep, type Hit } from '../system/ripgrep';
import type { ToolContext } from './context';
import { statExisting } from './missing';
import { describeFiles, describeMatches } from './search-results';

/** Enough to tell the model where the matches are, and little enough to hold in memory. */
const MAX_HITS = 20_000;

const schema = z.strictObject({
  path: z.string().describe('Absolute folder or file'),
  pattern: z.string().optional().describe('Regex within one line. Omit to list files'),
  glob: z.string().optional().describe('Such as *.ts or src/**/*.js'),
  literal: z.boolean().optional(),
  ignore_case: z.boolean().optional(),
  context: z.int().min(0).max(50).optional().describe('Lines around each match'),
});
type Input = z.infer<typeof schema>;

export function searchTool(
  { workspace, redactor }: ToolContext,
  findRipgrep: () => Promise<string>,
): Tool<Input> {
  return {
    name: 'search',
    description:
      'Search file contents with ripgrep, or list files. Skips git-ignored, binary and secrets files.',
    schema,
    access: 'read',
    icon: 'search',
    verb: 'Search',
    async prepare({ path, ignore_case: ignoreCase, ...options }: Input): Promise<PreparedCall> {
      const place = await workspace.locate(path);
      const pattern = options.pattern || undefined;

      const run = async (signal: AbortSignal): Promise<ToolResult> => {
        await statExisting(place);
        const hits: Hit[] = [];
        const warning = await ripgrep(
          { program: await findRipgrep(), env: redactor.childEnvironment() },
          { ...options, path: place.path, pattern, ignoreCase },
          (hit) => hits.push(hit) < MAX_HITS,
          signal,
        );
        const isWhole = hits.length < MAX_HITS;
        const { text, outcome } = pattern
          ? describeMatches(hits, isWhole, redactor)
          : describeFiles(hits, isWhole);
        return { text: warning ? `${text}\n[${warning}]` : text, view: { outcome } };
      };

      const sought = clip(redactor.redact(pattern ?? options.glob ?? ''), 200);
      const isEverywhere = place.path === place.root && workspace.roots().length === 1;
      const subject = sought && isEverywhere ? sought : [sought, place.label].filter(Boolean).join(' in ');
      return { subject, place, run };
    },
  };
}
