import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import { clip } from '../protocol/wording';
import type { Hit } from '../system/hits';
import type { Query } from '../system/ripgrep';
import type { ToolContext } from './context';
import { statExisting } from './missing';
import { describeFiles, describeMatches } from './search-results';
import { withUnsavedHits } from './search-unsaved';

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

export function searchTool(context: ToolContext): Tool<Input> {
  const { workspace, redactor, files, searcher } = context;
  return {
    name: 'search',
    description:
      'Search file contents with ripgrep, or list files. Skips binary and secrets files, and ignored folders unless named.',
    schema,
    access: 'read',
    icon: 'search',
    verb: 'Search',
    async prepare({ path, ignore_case: ignoreCase, ...options }: Input): Promise<PreparedCall> {
      const place = await workspace.locate(path);
      const pattern = options.pattern || undefined;

      const run = async (signal: AbortSignal): Promise<ToolResult> => {
        await statExisting(context, place, signal);
        const find = async (query: Query, limit: number): Promise<{ hits: Hit[]; warning?: string }> => {
          const hits: Hit[] = [];
          return { hits, warning: await searcher.run(query, (hit) => hits.push(hit) < limit, signal) };
        };
        const query = { ...options, path: place.path, pattern, ignoreCase };
        const { hits: saved, warning } = await find(query, MAX_HITS);
        const hits = await withUnsavedHits(saved, query, place, files, (other, onHit) =>
          searcher.run(other, onHit, signal),
        );
        const isGlobEmpty = async (): Promise<boolean> =>
          !pattern || (await find({ ...query, pattern: undefined }, 1)).hits.length === 0;
        const note = warning ?? (hits.length === 0 ? await hintForNothing(query, isGlobEmpty) : undefined);
        const isWhole = saved.length < MAX_HITS;
        const { text, outcome } = pattern
          ? describeMatches(hits, isWhole, redactor)
          : describeFiles(hits, isWhole);
        if (warning && hits.length === 0) return { text: `[${warning}]`, view: { outcome: 'No lines' } };
        return { text: note ? `${text}\n[${note}]` : text, view: { outcome } };
      };

      const sought = clip(redactor.redact(pattern ?? options.glob ?? ''), 200);
      const isEverywhere = place.path === place.root && workspace.roots().length === 1;
      const subject = sought && isEverywhere ? sought : [sought, place.label].filter(Boolean).join(' in ');
      return { subject, place, run };
    },
  };
}

/** "No matches" reads as "it is not there", so say when the query could be at fault. */
async function hintForNothing(
  { glob, pattern = '' }: Query,
  isGlobEmpty: () => Promise<boolean>,
): Promise<string | undefined> {
  if (glob && (await isGlobEmpty()))
    return 'No file fits the glob. It is relative to path, as in src/** or *.{js,ts}. To search an ignored folder, give it as path.';
  if (/\n|\\n/.test(pattern)) return 'A match cannot span lines. Search for one of them, with context.';
  return /\P{ASCII}/u.test(pattern) ? 'In a file that is not Unicode, only ASCII can be found.' : undefined;
}
