import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { version } from '../../package.json';
import { isNoFile, isOfFile } from '../changes/contents';
import { cleanUpScratchCopies } from '../changes/copy/scratch-copy';
import { Timeline } from '../changes/timeline';
import type { Extras } from '../conversation/attachments';
import { Conversation } from '../conversation/conversation';
import type { Host } from '../conversation/host';
import { problemWithKey, problemWithWorkspaceId } from '../conversation/settings';
import { GO_ON } from '../conversation/state';
import { priceOf } from '../model/catalog';
import { ModelCatalog, placeOf } from '../model/endpoint';
import { CLAUDE_API, hideCredentials, variable } from '../model/providers';
import { citationsIn, isSurelyFile } from '../protocol/citations';
import { finalAnswer, type Ending, type Entry } from '../protocol/entries';
import { describeUnknownPrice, spendingOf } from '../protocol/spending';
import { messageOf } from '../protocol/wording';
import { BlobStore } from '../system/blobs';
import { findCited } from '../system/cited';
import { checkEncoding, diskFiles } from '../system/disk-files';
import { Archive, dataFolder, type Stored } from '../system/log/archive';
import { PathIndex } from '../system/path-index';
import { shortName } from '../system/paths';
import { distrustProjects } from '../system/programs';
import { Redactor } from '../system/redactor';
import { Searcher } from '../system/searcher';
import { flagOf, HELP, parseFlags, type Flags } from './flags';
import { hooksOf } from './hook-files';
import { serversOf, startServers } from './mcp-config';
import { attachmentOfPiped, readPiped } from './piped';
import {
  findStored,
  jsonPrinter,
  printExport,
  printLine,
  printList,
  textPrinter,
  type Outcome,
  type Printer,
} from './printers';

const ACCEPTED: Ending = {
  status: 'done',
  message: 'The findings are accepted. Later verdicts will not repeat them.',
};

/** Resolves with the exit code. */
export async function runHeadless(args: string[], injectedFolder: string): Promise<number> {
  let flags: Flags;
  let host: Omit<Host, 'onEvent'>;
  let stored: Stored | undefined;
  let piped: string | undefined;
  // A closed pipe, as after `| head`, is no crash.
  process.stdout.on('error', () => undefined);
  try {
    const wanted = parseFlags(args, process.env);
    if (typeof wanted === 'string') {
      process.stdout.write(wanted === 'help' ? HELP : `${version}\n`);
      return 0;
    }
    flags = wanted;
    if (flags.encoding !== undefined) await checkEncoding(flags.encoding);
    host = hostFor(flags, injectedFolder);
    await cleanUpScratchCopies(host.timeline);
    if (flags.list || flags.exportAs) await host.redactor.learn(host);
    if (flags.list) return await printList(host.archive, flags.json, host.redactor).then(() => 0);
    if (flags.continue || flags.resume !== undefined) stored = findStored(host.archive, flags.resume);
    host.servers = await serversOf(flags['mcp-config'], host, version);
    host.hooks = await hooksOf(flags.hooks, flags['approve-hooks'], host);
    const needsPrompt = !flags.fix && !flags.exportAs && !flags['accept-findings'] && !flags.undo;
    if (flags.takesInput && !flags.exportAs) piped = await readPiped(host);
    else if (!flags.prompt && needsPrompt && !process.stdin.isTTY)
      flags.prompt = await readAll(process.stdin);
    if (piped && !flags.prompt.trim() && needsPrompt) [flags.prompt, piped] = [piped, undefined];
    if (!flags.prompt.trim() && needsPrompt && !stored)
      throw new Error('Give a prompt, as an argument or on standard input.');
  } catch (error) {
    printLine(process.stderr, `greenlight: ${messageOf(error)}\nSee greenlight --help.`);
    return 2;
  }

  const printer = flags.json ? jsonPrinter(flags.fix || flags.verify) : textPrinter();
  try {
    if (!stored || !flags.exportAs) return await converse(flags, host, printer, stored, piped);
    printExport(stored, flags.exportAs, host.redactor);
    return 0;
  } catch (error) {
    const nothing = { conversation: stored?.id ?? '', text: '', costUsd: 0 };
    printer.result({ ...nothing, status: 'error', message: messageOf(error) });
    return 1;
  } finally {
    await host.servers?.close();
    // A cloud's sign-in cannot be stopped, and one that hangs would keep the process alive.
    if (flags.settings.provider !== 'anthropic')
      process.stdout.write('', () => setTimeout(() => process.exit(), 500).unref());
  }
}

function hostFor(flags: Flags, injectedFolder: string): Omit<Host, 'onEvent'> {
  const redactor = new Redactor();
  hideCredentials(flags.settings.provider, redactor);
  const [roots, files] = [(): string[] => [process.cwd()], diskFiles(flags.encoding)];
  distrustProjects(roots());
  const stateFolder = resolve(flags['state-dir'] ?? dataFolder());
  const blobs = new BlobStore(stateFolder, redactor);
  const [catalog, maxOutputTokens] = [new ModelCatalog(), Number(flags['max-output'])];
  if (maxOutputTokens) catalog.correct(placeOf(flags.settings), flags.settings.model, { maxOutputTokens });
  return {
    roots,
    mode: () => flags.settings.mode,
    isTrusted: () => true,
    settings: () => flags.settings,
    apiKey: () => keyFromEnvironment(flags.settings.baseUrl),
    workspaceId: () => checkedVariable('ANTHROPIC_WORKSPACE_ID', problemWithWorkspaceId),
    labelOf: flagOf,
    homeFolder: homedir(),
    findRipgrep: async () => (await import('@vscode/ripgrep')).rgPath,
    catalog,
    files,
    archive: new Archive(stateFolder, roots),
    timeline: new Timeline({
      roots,
      files,
      blobs,
      folder: join(stateFolder, 'baselines'),
      mayUseGit: () => true,
    }),
    redactor,
    canAsk: false,
    injectedFolder,
  };
}

async function converse(
  flags: Flags,
  host: Omit<Host, 'onEvent'>,
  printer: Printer,
  stored: Stored | undefined,
  piped: string | undefined,
): Promise<number> {
  await honourProxy();
  // What reopening mends belongs to the earlier run.
  let onEvent: Host['onEvent'] | undefined = undefined;
  const conversation = new Conversation({ ...host, onEvent: (event) => onEvent?.(event) }, stored?.folder);
  onEvent = printer.event;
  const stopper = new AbortController();
  const stop = (): void => {
    stopper.abort();
    void conversation.stop();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  for (const stream of [process.stdout, process.stderr]) stream.on('error', stop);
  const { model, prices } = flags.settings;
  if (!flags['accept-findings'] && !flags.undo && !priceOf(model, prices))
    printLine(process.stderr, `${describeUnknownPrice(model)} Give its own with --price.`);

  const problem = flags.settings.mode === 'sandbox' && (await conversation.problemWithSandbox());
  if (problem) printLine(process.stderr, `${problem} Commands and tests are denied.`);

  const earlier = conversation.entries.length;
  if (host.servers) await startServers(host.servers, flags.settings.deny, printer, stopper.signal);
  const extras: Extras = piped
    ? { attachments: [await attachmentOfPiped(piped, host, join(conversation.folder, 'output'))] }
    : // A prompt that came through the dash is piped text too, so nothing in it is attached.
      { mentions: flags.takesInput ? [] : undefined };
  const turn = (): Promise<void> =>
    stopper.signal.aborted ? Promise.resolve() : start(conversation, flags, extras);
  await (flags.verify && flags.prompt.trim() && !flags.fix ? conversation.withVerdict(turn) : turn());
  const isUnstarted = stopper.signal.aborted && conversation.entries.length === earlier;
  const isAccepted =
    flags['accept-findings'] &&
    conversation.state.cards.findLast(({ outcome }) => outcome.type === 'verdict')?.isAccepted;
  const ending: Ending = isAccepted
    ? ACCEPTED
    : isUnstarted
      ? { status: 'stopped' }
      : (endingOfUndo(conversation.entries.slice(earlier)) ?? conversation.ending ?? { status: 'error' });
  await conversation.waitForHooks(stopper.signal);
  // The turn has already reported a log that cannot be saved.
  await conversation.close().catch(() => undefined);
  const entries = conversation.entries.slice(earlier);
  const verdict = entries.findLast((entry) => entry.type === 'verdict')?.verdict;
  const { usd, unpriced } = spendingOf(entries);
  const costUsd = unpriced > 0 ? null : usd;
  const unjudged = entries.findLast((entry) => entry.type === 'unjudged');
  const text = finalAnswer(entries);
  printer.result({
    ...ending,
    conversation: conversation.id,
    text,
    notFound: await falseCitationsIn(text, host),
    costUsd,
    verdict,
    unjudged,
  });
  if (ending.status !== 'done') return 1;
  return (flags.fix || flags.verify) && verdict?.status !== 'verified' ? 3 : 0;
}

/** Undefined where there are none. */
async function falseCitationsIn(answer: string, host: Omit<Host, 'onEvent'>): Promise<Outcome['notFound']> {
  const roots = host.roots();
  let index: Promise<PathIndex> | undefined;
  const sources = { ...host, roots, index: () => (index ??= PathIndex.of(roots, new Searcher(host))) };
  const notFound: Outcome['notFound'] = [];
  for (const [text, citation] of citationsIn(answer)) {
    if (!isSurelyFile(citation.spellings[0] ?? '')) continue;
    // A file that cannot be read is no proof either way.
    const check = await findCited(citation, sources).catch(() => undefined);
    if (check && 'problem' in check) notFound.push({ citation: text, problem: check.problem });
  }
  return notFound.length > 0 ? notFound : undefined;
}

/** Undefined unless the entries are those of `--undo`. */
function endingOfUndo(entries: Entry[]): Ending | undefined {
  const rewound = entries.find((entry) => entry.type === 'rewind');
  if (!rewound) return undefined;
  const steps = entries.flatMap((entry) =>
    entry.type === 'checkpoint' && entry.by !== 'agent' ? entry.steps : [],
  );
  const lines = steps
    .filter(isOfFile)
    .map(
      ({ path, after }) =>
        `  ${isNoFile(after) ? 'deleted' : 'restored'} ${shortName(path, [process.cwd()])}`,
    );
  const wayBack = lines.length > 0 ? ['Run --undo again to take this back.'] : [];
  return {
    status: rewound.hasFailures ? 'error' : 'done',
    message: [rewound.message, ...lines, ...wayBack].join('\n'),
  };
}

function start(conversation: Conversation, flags: Flags, extras: Extras): Promise<void> {
  const { fix, prompt, aim } = flags;
  if (flags['accept-findings']) return conversation.acceptFindings();
  if (flags.undo) return conversation.undoLastTurn();
  if (flags.verify && !fix && !prompt.trim()) return conversation.verify();
  const isNothingNew = aim.length === 0 && !extras.attachments && (!prompt.trim() || GO_ON.test(prompt));
  if (conversation.state.job?.type === 'fix' && isNothingNew) {
    // A fix has a mode and exit codes of its own, which nobody should get unasked.
    if (!fix) throw new Error('The last turn of that conversation is a fix. Add --fix to take it up.');
    return conversation.resume();
  }
  if (!fix && prompt.trim()) return conversation.send(prompt, extras);
  if (!fix && conversation.ending?.status === 'done')
    throw new Error('The last turn of that conversation is finished. Give a prompt.');
  if (!fix) return conversation.resume();
  return conversation.fix({ instructions: prompt.trim(), aim: aim.map((name) => ({ name })) }, extras);
}

/** Node's own `fetch` ignores these variables. */
async function honourProxy(): Promise<void> {
  if (!Object.entries(process.env).some(([name, value]) => /^https?_proxy$/i.test(name) && value)) return;
  const { EnvHttpProxyAgent, install, setGlobalDispatcher } = await import('undici');
  install();
  setGlobalDispatcher(new EnvHttpProxyAgent());
}

/** With both set, a gateway gets the token and the Claude API gets the key. */
async function keyFromEnvironment(baseUrl: string): Promise<string | undefined> {
  const names = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'];
  const name = baseUrl === CLAUDE_API ? names.find(variable) : names.findLast(variable);
  if (name) return checkedVariable(name, problemWithKey);
  throw new Error(
    'ANTHROPIC_API_KEY: It is not set. Create a key in the Claude Console; a Claude subscription is not one. A gateway can take ANTHROPIC_AUTH_TOKEN, and a cloud needs --provider.',
  );
}

function checkedVariable(
  name: string,
  problemWith: (value: string) => string | undefined,
): Promise<string | undefined> {
  const value = variable(name);
  const problem = value && problemWith(value);
  return problem ? Promise.reject(new Error(`${name}: ${problem}`)) : Promise.resolve(value);
}
