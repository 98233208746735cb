import * as z from 'zod';
import type { Tool, ToolResult } from '../agent/tool';
import { clip, clipMiddle, count } from '../protocol/wording';

const MAX_REPORT_CHARS = 20_000;

const schema = z.strictObject({
  task: z.string().trim().min(1, 'it is empty').describe('All that it needs: it sees nothing else'),
});
type Input = z.infer<typeof schema>;

export interface Report {
  /** With a `problem`, an outline of how far it got. */
  text: string;
  problem?: string;
  calls: number;
}

export interface DelegateNeeds {
  runSubAgent: (task: string, callId: string, signal: AbortSignal) => Promise<Report>;
}

export const delegateTool: Tool<Input, DelegateNeeds> = {
  name: 'delegate',
  description:
    'Have a read-only sub-agent explore and report back. Only for what takes many reads. Several in one reply run at once.',
  schema,
  access: 'read',
  icon: 'type-hierarchy-sub',
  verb: 'Delegate',
  prepare({ task }, { runSubAgent }) {
    const run = async (signal: AbortSignal, callId: string): Promise<ToolResult> => {
      const { text, problem, calls } = await runSubAgent(task, callId, signal);
      if (!problem)
        return { text: clipMiddle(text, MAX_REPORT_CHARS), view: { outcome: count(calls, 'call') } };
      return {
        text: `The sub-agent gave no report. ${problem} Go on yourself.${text && ` Its last steps:\n${text}`}`,
        isError: true,
        view: { outcome: 'No report', tone: 'bad', remark: problem },
      };
    };
    return Promise.resolve({ subject: clip(task.replace(/\s+/g, ' '), 300), run });
  },
};
