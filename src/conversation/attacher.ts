// Turns mentions and the editor's selection into attachments, by the model's own tools and under the same rules.
import { existsSync, statSync } from 'node:fs';
import type { Tool, ToolResult } from '../agent/tool';
import { linesLabel, MAX_ATTACHMENTS, type Attachment, type Focus } from '../protocol/attachments';
import { mentionsIn } from '../protocol/mentions';
import type { Location } from '../protocol/views';
import { messageOf } from '../protocol/wording';
import { describeChanges } from '../system/git-diff';
import { pathsNamed } from '../system/paths';
import { withPlainEndings } from '../system/text/line-endings';
import { pageOf } from '../system/text/page';
import type { Host } from './host';
import { invokedBy, type Prompt } from './skills';
import { prepareUnasked, type Toolbox } from './toolbox';

/** For all the mentions of a message. */
const MAX_CHARS = 100_000;
/** In base64. Every later request carries them too. */
const MAX_IMAGE_CHARS = 15_000_000;

interface Wanted extends Pick<Attachment, 'icon' | 'label' | 'location'> {
  /** What the model is told that it is. */
  title: string;
  read: (signal: AbortSignal) => Promise<Pick<ToolResult, 'text' | 'image' | 'seen'>>;
}

export class Attacher {
  constructor(
    private readonly host: Host,
    private readonly toolbox: Toolbox,
  ) {}

  /** Never rejects: what cannot be sent is named, with the reason. */
  async *attach(text: string, focus: Focus | undefined, signal: AbortSignal): AsyncGenerator<Attachment> {
    const prompt = await invokedBy(text, this.host, focus);
    if (prompt) yield await attachmentOf('mention', wantedOf(prompt), signal);
    const found = [text, prompt?.body ?? '']
      .flatMap(mentionsIn)
      .flatMap((spellings) => this.firstOf(spellings) ?? []);
    const mentions = [...new Map(found.map((wanted) => [wanted.title, wanted])).values()];
    const inEditor = focus && this.inEditor(focus);
    if (inEditor && !mentions.some(({ label }) => label === inEditor.label))
      yield await attachmentOf('editor', inEditor, signal);
    let [chars, imageChars] = [0, 0];
    for (const [index, wanted] of mentions.slice(0, 2 * MAX_ATTACHMENTS).entries()) {
      const isFull = index >= MAX_ATTACHMENTS || chars > MAX_CHARS || imageChars > MAX_IMAGE_CHARS;
      const attachment = await attachmentOf(
        'mention',
        isFull ? { ...wanted, read: tooMuch } : wanted,
        signal,
      );
      chars += attachment.text.length;
      imageChars += attachment.image?.base64.length ?? 0;
      yield attachment;
    }
  }

  /** Undefined for `@` before anything else, such as a name or a package. */
  private firstOf(spellings: Location[]): Wanted | undefined {
    const { read, search } = this.toolbox;
    for (const { path: name, line, endLine } of spellings) {
      if (name === 'changes') return this.changes();
      if (name === 'problems') return this.problems();
      const path = pathsNamed(name, this.host.roots()).find((each) => existsSync(each));
      if (path === undefined) continue;
      const isFolder = statSync(path).isDirectory();
      const location = isFolder ? { path } : { path, line, endLine };
      const range = line === undefined ? {} : { offset: line, limit: (endLine ?? line) - line + 1 };
      return {
        icon: isFolder ? 'folder' : 'file',
        label: (this.toolbox.workspace.nameOf(path) || name) + linesLabel(location),
        title: path + linesLabel(location),
        location,
        read: (signal) =>
          isFolder ? this.use(search, { path }, signal) : this.use(read, { path, ...range }, signal),
      };
    }
    return undefined;
  }

  private inEditor({ label, path, line, endLine, selected }: Focus): Wanted {
    const lines = linesLabel({ line, endLine });
    return {
      icon: selected ? 'selection' : 'file',
      label: label + lines,
      title: `${selected ? 'Selected' : 'Open'} in the editor: ${path ?? label}${lines}`,
      location: path === undefined ? undefined : { path, line, endLine },
      read: async (signal) => {
        if (!selected) return { text: '' };
        if (path !== undefined) await prepareUnasked(this.toolbox, this.toolbox.read, { path }, signal);
        const plain = withPlainEndings(this.host.redactor.redact(selected));
        const window = { firstLine: line ?? 1, hasMore: false };
        return {
          text: pageOf(plain, { offset: line }, window).text.replace(
            /\[\d+ lines in all\.(?=[^\n]*$)/,
            '[The selection is longer.',
          ),
        };
      },
    };
  }

  private changes(): Wanted {
    const read = async (signal: AbortSignal): Promise<{ text: string }> => {
      if (!this.host.isTrusted()) throw new Error('Git is off in Restricted Mode.');
      const mayRead = (path: string): Promise<boolean> =>
        prepareUnasked(this.toolbox, this.toolbox.read, { path }, signal).then(Boolean, () => false);
      return { text: await describeChanges(this.host.roots(), this.host.redactor, mayRead) };
    };
    return { icon: 'git-compare', label: 'changes', title: 'Uncommitted changes', read };
  }

  private problems(): Wanted {
    const read = async (signal: AbortSignal): Promise<{ text: string }> => {
      const { codeIntel } = this.toolbox;
      if (!codeIntel) throw new Error('Only an editor has a Problems list.');
      const results = this.host
        .roots()
        .map((path) => this.use(codeIntel, { action: 'diagnostics', path }, signal));
      return { text: [...new Set((await Promise.all(results)).map(({ text }) => text))].join('\n') };
    };
    return { icon: 'warning', label: 'problems', title: "The editor's problems", read };
  }

  private async use(tool: Tool, input: object, signal: AbortSignal): Promise<ToolResult> {
    return (await prepareUnasked(this.toolbox, tool, input, signal)).run(signal, '');
  }
}

async function attachmentOf(
  from: Attachment['from'],
  { title, read, ...shown }: Wanted,
  signal: AbortSignal,
): Promise<Attachment> {
  try {
    const { text, image, seen } = await read(signal);
    return { from, ...shown, text: `[${title}]\n${text}`.trimEnd(), image, seen };
  } catch (error) {
    const problem = messageOf(error);
    return { from, ...shown, text: `[${title}. Not attached: ${problem}]`, problem };
  }
}

function wantedOf({ name, path, body, problem }: Prompt): Wanted {
  return {
    icon: 'sparkle',
    label: `/${name}`,
    title: `The user's /${name} stands for ${path}`,
    location: { path },
    read: () => (problem ? Promise.reject(new Error(problem)) : Promise.resolve({ text: body })),
  };
}

function tooMuch(): Promise<never> {
  return Promise.reject(
    new Error(
      `A message holds ${MAX_ATTACHMENTS} mentions, with about ${MAX_CHARS} characters and ${MAX_IMAGE_CHARS / 1e6} MB of images.`,
    ),
  );
}
