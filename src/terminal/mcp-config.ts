// A headless run has only the servers of --mcp-config, since nobody is there to approve a repo's.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Host } from '../conversation/host';
import { readDefinitions } from '../mcp/config';
import { McpServers } from '../mcp/servers';
import { isNamedBy } from '../protocol/mcp';
import { messageOf } from '../protocol/wording';
import { within } from '../system/async';
import type { Printer } from './printers';

const WAIT_SECONDS = 30;

/** Rejects with why a file cannot be read. */
export async function serversOf(
  names: string[],
  { roots, files, redactor, archive }: Omit<Host, 'onEvent'>,
  version: string,
): Promise<McpServers | undefined> {
  if (names.length === 0) return undefined;
  const sources = names.map((label) => ({
    label,
    path: resolve(label),
    root: process.cwd(),
    isRepos: false,
  }));
  for (const source of sources) {
    try {
      if (!existsSync(source.path)) throw new Error('There is no such file.');
      Object.assign(source, { definitions: await readDefinitions(source, files) });
    } catch (cause) {
      throw new Error(`--mcp-config ${source.label}: ${messageOf(cause)}`, { cause });
    }
  }
  const ignore = (): void => undefined;
  const { stateFolder } = archive;
  return new McpServers({
    sources: () => sources,
    roots,
    files,
    redactor,
    stateFolder,
    version,
    onChange: ignore,
    onLog: ignore,
  });
}

export async function startServers(
  servers: McpServers,
  deny: string[],
  printer: Printer,
  signal: AbortSignal,
): Promise<void> {
  await servers.refresh();
  await within(WAIT_SECONDS * 1000, signal, () =>
    Promise.all(servers.all.map(({ settled }) => settled)),
  ).catch(() => undefined);
  if (signal.aborted) return;
  for (const { name, state, problem } of servers.views)
    if (state !== 'running') printer.server(name, problem ?? `It has not started within ${WAIT_SECONDS} s.`);
  const names = servers.all.flatMap(({ prefix, tools }) => [
    prefix,
    ...tools.offers.map(({ definition }) => definition.name),
  ]);
  for (const rule of deny)
    if (rule.startsWith('mcp__') && !names.some((name) => isNamedBy(rule, name)))
      printer.server(
        rule,
        `--deny names no such server or tool. The servers are ${servers.all.map(({ prefix }) => prefix).join(', ')}.`,
      );
}
