// What the model is told of skills: a name and a description each. It reads one when it needs it.
import { basename, dirname, join } from 'node:path';
import { contextOf } from '../../agent/history';
import type { Log, SkillsListing } from '../../protocol/entries';
import { asStored } from '../../system/log/log-file';
import { grouped } from '../../system/util';
import type { Workspace } from '../../system/workspace';
import type { Host } from '../host';
import { findPrompts, type Prompt } from '../skills';

const MAX_CHARS = 40_000;
const MAX_NAMED_BROKEN = 20;
const NONE = '[There are no skills any more.]';

export class SkillListing {
  private note: { text: string; skills: SkillsListing } | undefined;
  private hasTold = false;

  constructor(
    private readonly host: Host,
    private readonly log: Log,
    private readonly workspace: Workspace,
  ) {}

  async find(): Promise<void> {
    const prompts = await findPrompts(this.host);
    this.workspace.skillFolders = prompts.flatMap(({ folders = [] }) => folders);
    this.hasTold = this.log.entries.some((entry) => entry.type === 'note' && entry.skills);
    this.note = asStored(this.noteFor(prompts), this.host.redactor);
  }

  /** Unless the model has it already. */
  tell(): void {
    const { note, log } = this;
    if (!note || (note.text === NONE && !this.hasTold)) return;
    const known = contextOf(log.entries).entries.findLast((entry) => entry.type === 'note' && entry.skills);
    if (note.text !== (known?.type === 'note' ? known.text : NONE)) log.append({ type: 'note', ...note });
  }

  private noteFor(prompts: Prompt[]): NonNullable<SkillListing['note']> {
    let room = MAX_CHARS;
    const wanted = prompts.filter(({ isForModel }) => isForModel);
    const listed = wanted.filter(({ name, description }) => (room -= name.length + description.length) >= 0);
    const crowdedOut = wanted.slice(listed.length, listed.length + 1).map((first) => ({
      ...first,
      problem: `It and ${wanted.length - listed.length - 1} more are not listed: the descriptions pass ${MAX_CHARS} characters. A slash still calls them.`,
    }));
    const broken = [...crowdedOut, ...prompts.filter(({ problem }) => problem)]
      .slice(0, MAX_NAMED_BROKEN)
      .map(({ path, problem }) => ({ path, label: this.workspace.nameOf(path), problem }));
    const rows = [
      ...grouped(listed, ({ path }) => join(dirname(dirname(path)), 'NAME', basename(path))).flatMap(
        ([pattern, skills]) => [
          `[Skills. When one fits the task, first read ${pattern} and follow it.]`,
          ...skills.map(({ path, description }) => `${basename(dirname(path))}: ${description}`),
        ],
      ),
      ...broken.map(({ path, problem }) => `[Not loaded: ${path}. ${problem}]`),
    ];
    return { text: rows.join('\n') || NONE, skills: { names: listed.map(({ name }) => name), broken } };
  }
}
