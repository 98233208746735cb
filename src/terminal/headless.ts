import { resolve } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import envPaths from 'env-paths';
import { Conversation } from '../conversation/conversation';
import { problemWithKey } from '../conversation/settings';
import { costOf, textIn, type Entry } from '../protocol/entries';
import { messageOf } from '../protocol/wording';
import { BlobStore } from '../system/blobs';
import { diskFiles } from '../system/disk-files';
import type { Files } from '../system/files';
import { Redactor } from '../system/redactor';
import { HELP, labelOf, parseFlags, type Flags } from './flags';
import { jsonPrinter, printLine, textPrinter } from './printers';

export interface Installation {
  version: string;
  injectedFolder: string;
}

/** Resolves with the exit code. */
export async function runHeadless(args: string[], installation: Installation): Promise<number> {
  let flags: Flags;
  let files: Files;
  try {
    flags = parseFlags(args, process.env);
    if (flags.help || flags.version) {
      process.stdout.write(flags.help ? HELP : `${installation.version}\n`);
      return 0;
    }
    files = diskFiles(flags.encoding);
    if (!flags.prompt && !flags.fix && !process.stdin.isTTY) flags.prompt = await readAll(process.stdin);
    if (!flags.prompt.trim() && !flags.fix)
      throw new Error('Give a prompt, as an argument or on standard input.');
  } catch (error) {
    printLine(process.stderr, `greenlight: ${messageOf(error)}\nSee greenlight --help.`);
    return 2;
  }
  return converse(flags, files, installation);
}

async function converse(flags: Flags, files: Files, { injectedFolder }: Installation): Promise<number> {
  const printer = flags.json ? jsonPrinter() : textPrinter();
  const redactor = new Redactor();
  const stateFolder = resolve(flags.stateDir ?? envPaths('greenlight', { suffix: '' }).data);
  const conversation = new Conversation({
    roots: () => [process.cwd()],
    mode: () => flags.settings.mode,
    isTrusted: () => true,
    settings: () => flags.settings,
    apiKey: keyFromEnvironment,
    labelOf,
    findRipgrep: async () => (await import('@vscode/ripgrep')).rgPath,
    onEvent: printer.event,
    files,
    blobs: new BlobStore(stateFolder, redactor),
    redactor,
    canAsk: false,
    injectedFolder,
  });
  const stop = (): void => void conversation.stop();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  // A closed pipe, as after `| head`.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', stop);

  const aim = flags.aim.map((name) => ({ name }));
  await (flags.fix
    ? conversation.fix({ instructions: flags.prompt.trim(), aim })
    : conversation.send(flags.prompt));
  await conversation.close();
  const { id, entries, ending = { status: 'error' } } = conversation;
  const verdict = entries.findLast((entry) => entry.type === 'verdict')?.verdict;
  printer.result({
    ...ending,
    conversation: id,
    text: finalAnswer(entries),
    costUsd: costOf(entries),
    isFix: flags.fix,
    verdict,
  });
  if (ending.status !== 'done') return 1;
  return flags.fix && verdict?.status !== 'verified' ? 3 : 0;
}

function keyFromEnvironment(): Promise<string> {
  const key = process.env.ANTHROPIC_API_KEY?.trim() ?? '';
  const problem = key
    ? problemWithKey(key)
    : 'It is not set. Create a key in the Claude Console; a Claude subscription is not one.';
  return problem ? Promise.reject(new Error(`ANTHROPIC_API_KEY: ${problem}`)) : Promise.resolve(key);
}

/** The last reply, joined to those that it continues. */
function finalAnswer(entries: readonly Entry[]): string {
  const replies = entries.flatMap((entry) => (entry.type === 'reply' && entry.kept ? [entry] : []));
  const before = replies.slice(0, -1).findLastIndex((reply) => reply.stopReason !== 'max_tokens');
  return replies
    .slice(before + 1)
    .map((reply) => textIn(reply.content))
    .join('');
}
