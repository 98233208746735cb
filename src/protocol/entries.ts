// The conversation log (system/log/README.md). Requests and the transcript are both derived from these entries alone.
import type { Attachment, Image, SeenVersion } from './attachments';
import type { Checkpoint, FileStep, RewindRequest } from './changes';
import { inputOf } from './tool-input';
import type {
  Attempt,
  Coverage,
  FixRequest,
  Objection,
  Requirement,
  TriedVariants,
  Unjudged,
  Verdict,
} from './verdict';
import type { CallTitle, Preview, ResultView, RuleOffer } from './views';
import { passagesIn, type ServerCall, type ServerResult, type TextBlock, type WebTool } from './web';
import { clip } from './wording';

export const LOG_VERSION = 1;
export const EDIT_TOOLS = ['edit_file', 'write_file'];
/** The rule that lets a call run although what it changes cannot be recorded. */
export const NO_UNDO = 'no-undo';

export interface ToolDefinition {
  name: string;
  description: string;
  input_schema: { type: 'object'; [keyword: string]: unknown };
  /** Without it the API is silent until a whole file is written, which can outlast the idle timeout. */
  eager_input_streaming?: boolean;
}

export interface ToolUse {
  type: 'tool_use';
  id: string;
  name: string;
  input: unknown;
}

export type ReplyBlock =
  | TextBlock
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | ToolUse
  | ServerCall
  | ServerResult;

export interface Usage {
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
  /** Web searches, which are paid for apiece. */
  searches?: number;
}

/** The buttons that a turn's ending can offer. */
export const REMEDY_LABELS = {
  continue: 'Continue',
  retry: 'Retry',
  setKey: 'Replace API key',
  setWorkspace: 'Enter workspace ID',
  settings: 'Open settings',
  pickModel: 'Choose a model',
  billing: 'Open billing',
  spendLimit: 'Open limits',
  reopen: 'Reopen',
  newConversation: 'New conversation',
};
export type Remedy = keyof typeof REMEDY_LABELS;

export interface Ending {
  status: 'done' | 'stopped' | 'limit' | 'error';
  message?: string;
  remedy?: Remedy;
}

export const DONE: Ending = { status: 'done' };
export const STOPPED: Ending = { status: 'stopped', message: 'Stopped.', remedy: 'continue' };

/** A change to the history. It drops all earlier thinking and web results, which the API binds to the history as it was. */
export interface Rewrite {
  /** For the user. */
  message: string;
  /** These results, or the images of these messages, are from now on sent as `text`. */
  replaced?: { ids: number[]; text: string };
  /** `text` takes the place of all that comes before the entry `keepsFrom`. */
  summary?: { text: string; keepsFrom: number };
  /** From now on, these follow the tools of `start`. */
  serverTools?: ToolDefinition[];
  /** From now on, these come last among the tools. */
  webTools?: WebTool[];
  /** What `message` says of tools that were left out. Each is said once. */
  remarks?: string[];
  /** The tool, or the server, whose definition the API rejected. It is not offered again. */
  refused?: string;
}

export interface InstructionsFile {
  path: string;
  label: string;
  /** Why the model got only part of it, or nothing. */
  problem?: string;
  /** The file or folder whose use brought it. */
  cause?: string;
}

export interface SkillsListing {
  /** The skills that were listed to the model. */
  names: string[];
  broken: InstructionsFile[];
}

export interface Note {
  text: string;
  /** What it is about. Of the notes with one key, the last holds. */
  key?: string;
  instructions?: InstructionsFile;
  skills?: SkillsListing;
  attempt?: Attempt;
  objection?: Objection;
  /** It sends the model back to work, as an attempt or an objection does. */
  needsReply?: boolean;
}

/** All that a conversation can be asked to do. Continue runs the same job again. */
export type Job =
  | { type: 'answer' | 'tests' | 'accept' | 'challenge' | 'addVariants' }
  | { type: 'verify'; isAutomatic?: boolean }
  | { type: 'fix'; request: FixRequest }
  | { type: 'compact'; focus?: string }
  | { type: 'rewind'; request: RewindRequest };

export type NewEntry =
  | { type: 'start'; version: number; system: string; tools: ToolDefinition[] }
  | { type: 'user'; text: string; attachments?: Attachment[] }
  /** What the user asked of Greenlight itself, such as a fix. It is shown, and not sent. */
  | { type: 'action'; text: string; fix?: FixRequest }
  /** Told to the model by Greenlight, not typed by the user. */
  | ({ type: 'note' } & Note)
  | {
      type: 'reply';
      model: string;
      content: ReplyBlock[];
      stopReason: string;
      /** False when the reply cannot be sent back, and is logged for display and cost alone. */
      kept: boolean;
      usage: Usage;
      /** Null when the model's price is not known. */
      costUsd: number | null;
      /** What the cost limit counts in place of `costUsd`, where the price or the tokens are not known. */
      assumedUsd?: number;
      requestId?: string;
      /** It answers a request for a summary. */
      isSummary?: boolean;
    }
  | {
      type: 'call';
      callId: string;
      title: CallTitle;
      preview?: Preview;
      question?: string;
      offer?: RuleOffer;
      /** In the sandbox, it would not have asked. */
      suitsSandbox?: boolean;
      /** It is in no reply: a test run of Greenlight's own that has to ask, or the question of going on without undo. */
      isOwn?: boolean;
    }
  /** For the rest of the conversation, the user allows these test commands or rules, or no longer does. */
  | { type: 'grant'; allowed: boolean; commands?: string[]; rules?: string[] }
  /** An allowed call starts right after this entry. */
  | {
      type: 'decision';
      callId: string;
      allowed: boolean;
      by: 'user' | 'mode' | 'rule';
      rule?: string;
      note?: string;
      /** What else the user allowed with it: the call's offer, or the other edits of its reply. */
      takes?: 'offer' | 'reply';
    }
  | ({ type: 'checkpoint' } & Checkpoint)
  /** A rewind is about to take these steps. After a kill, they tell what it may have removed. */
  | { type: 'restoring'; steps: FileStep[] }
  /** With `to`, the conversation goes on from just before that entry. */
  | { type: 'rewind'; to?: number; message: string; hasFailures?: boolean }
  | {
      type: 'result';
      callId: string;
      text: string;
      isError: boolean;
      image?: Image;
      seen?: SeenVersion;
      view: ResultView;
      ms?: number;
    }
  /** What the user is told of a hook. It is not sent. */
  | { type: 'hook'; message: string; isProblem?: boolean }
  /** The same of other agents' settings: the rules that hold, and what is not supported. */
  | { type: 'setup'; message: string; isProblem?: boolean }
  /** A test run that Greenlight started itself. */
  | { type: 'tests'; title: string; view: ResultView; ms: number }
  /** `fingerprint` and `dependencies` stand for the files that it is about. */
  | {
      type: 'verdict';
      verdict: Verdict;
      fingerprint?: string;
      dependencies?: string;
      covers?: Coverage;
      requirement?: Requirement;
    }
  | ({ type: 'variants' } & TriedVariants)
  | ({ type: 'unjudged'; fingerprint?: string } & Unjudged)
  /** Files have changed since the last verdict, or are again as they were then. */
  | { type: 'stale' | 'fresh' }
  /** The user has accepted the last verdict's findings. */
  | { type: 'accepted' }
  | ({ type: 'context' } & Rewrite)
  /** An entry of the sub-agent that the call `parent` started, or of a request for variants. Only their own requests hold it. */
  | { type: 'nested'; parent: string; entry: NewEntry }
  /** `job` is what Continue would run. */
  | ({ type: 'end'; job?: Job } & Ending);

export type Entry = NewEntry & { id: number; at: string };
export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

export interface Log {
  /** Without those that a rewind took back. */
  readonly entries: readonly Entry[];
  /** Returns the entry as it was stored, which is what the model will see. */
  append<Added extends NewEntry>(entry: Added): Added & Entry;
}

/** A sub-agent's entry as it sees it. Any other stays as it is. */
export function unnested(entry: Entry): Entry {
  return entry.type === 'nested' ? { ...entry.entry, id: entry.id, at: entry.at } : entry;
}

/** All that were paid for, those of sub-agents too. */
export function repliesIn(entries: readonly Entry[]): EntryOf<'reply'>[] {
  const paid = entries.filter((entry) => (entry.type === 'nested' ? entry.entry : entry).type === 'reply');
  return paid.map(unnested) as EntryOf<'reply'>[];
}

/** The entries of the turn that is running. */
export function turnOf(entries: readonly Entry[]): readonly Entry[] {
  return entries.slice(entries.findLastIndex(({ type }) => type === 'end') + 1);
}

export function callsIn(content: readonly ReplyBlock[]): ToolUse[] {
  return content.filter((block) => block.type === 'tool_use');
}

/** What to show for a call that was never prepared. */
export function subjectIn(call: ToolUse): string {
  const { task, path = task, command = path } = inputOf(call);
  return typeof command === 'string' ? clip(command, 300) : '';
}

/** The entries that the conversation now consists of. A rewind to before a rewind brings back what that took. */
export function standingEntries(all: readonly Entry[]): Entry[] {
  const standing: Entry[] = [];
  let before = Infinity;
  for (const entry of all.toReversed()) {
    if (entry.id >= before) continue;
    standing.push(entry);
    if (entry.type === 'rewind') before = entry.to ?? before;
  }
  return standing.reverse();
}

export function textIn(content: readonly ReplyBlock[]): string {
  return [...passagesIn(content).values()].map(({ text }) => text).join('\n\n');
}

export function isThinking({ type }: { type: string }): boolean {
  return type.endsWith('thinking');
}

/** The last reply, joined to those that it continues. */
export function finalAnswer(entries: readonly Entry[]): string {
  const replies = entries.flatMap((entry) => (entry.type === 'reply' && entry.kept ? [entry] : []));
  const before = replies.slice(0, -1).findLastIndex((reply) => reply.stopReason !== 'max_tokens');
  return replies
    .slice(before + 1)
    .map((reply) => textIn(reply.content))
    .join('');
}

/** What the checkpoints among `entries` did to files. */
export function stepsIn(entries: readonly Entry[]): FileStep[] {
  return entries.flatMap((entry) => (entry.type === 'checkpoint' ? entry.steps : []));
}
