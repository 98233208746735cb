// All the MCP servers of a window or a headless run, kept in step with their definitions and the user's choices.
import type { ServerView } from '../protocol/mcp';
import { oneAtATime } from '../system/async';
import { definitionsIn } from './config';
import type { ServerHost } from './host';
import { describeLaunch } from './launch';
import { prefixFor, type McpTool } from './mcp-tools';
import { McpServer } from './server';

/** The id of each approved definition. */
const APPROVED = 'approved servers';
/** Servers and tools, by the names that rules have for them. */
const TURNED_OFF = 'servers and tools turned off';

export class McpServers {
  all: McpServer[] = [];

  private readonly inTurn = oneAtATime();
  private ending: Promise<unknown> = Promise.resolve();
  private isClosed = false;

  constructor(private readonly host: ServerHost) {}

  get views(): ServerView[] {
    return this.all.map(({ definition: { id, name, source, spec }, state, problem }) => ({
      id,
      name,
      source: source.label,
      state,
      problem,
      isBroken: !spec,
      launch: state === 'unapproved' && spec ? describeLaunch(spec, source) : undefined,
    }));
  }

  /** Those that the model may have. A server that is down keeps its own, since a call starts it again. */
  offersOf(server: McpServer): McpTool[] {
    const off = this.chosen(TURNED_OFF);
    return server.isAllowed
      ? server.tools.offers.filter(({ definition }) => !off.includes(definition.name))
      : [];
  }

  /** Reads the definitions, and starts and stops servers to match. It waits for none of them. */
  refresh(): Promise<void> {
    return this.inTurn(async () => {
      const { host } = this;
      const read = await Promise.all(host.sources().map((source) => definitionsIn(source, host.files)));
      if (this.isClosed) return;
      const next: McpServer[] = [];
      for (const definition of read.flat()) {
        if (next.some((server) => server.definition.name === definition.name)) continue;
        const taken = next.map((server) => server.prefix);
        const prefix = prefixFor(definition.name, taken);
        const same = this.all.find(
          (server) => server.definition.id === definition.id && server.prefix === prefix,
        );
        next.push(same ?? new McpServer(definition, prefix, host, () => this.ending));
      }
      const gone = this.all.filter((server) => !next.includes(server));
      this.all = next;
      this.end(gone);
      await Promise.all(next.map((server) => this.follow(server)));
    });
  }

  async approve(server: McpServer): Promise<void> {
    // An approval of an earlier definition lasts, for a switch back to its branch.
    await this.choose(APPROVED, [server.definition.id], []);
    if (server.definition.inputs.length > 0) await server.restart();
  }

  /** Takes the names of servers and tools, as rules have them. */
  turn(off: string[], on: string[]): Promise<void> {
    return this.choose(TURNED_OFF, off, on);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.end(this.all);
    await this.ending;
  }

  private async follow(server: McpServer): Promise<void> {
    const { id, source, spec } = server.definition;
    const isApproved = !(source.isRepos || source.isBorrowed) || !spec || this.chosen(APPROVED).includes(id);
    if (this.chosen(TURNED_OFF).includes(server.switchName)) void server.stop('off');
    else if (!isApproved) void server.stop('unapproved');
    else if (!server.isAllowed) await server.start();
  }

  private end(servers: McpServer[]): void {
    this.ending = Promise.all([this.ending, ...servers.map((server) => server.stop('off'))]);
  }

  private chosen(key: string): string[] {
    return this.host.user?.choices.get<string[]>(key, []) ?? [];
  }

  private async choose(key: string, added: string[], removed: string[]): Promise<void> {
    const kept = this.chosen(key).filter((name) => !removed.includes(name));
    await this.host.user?.choices.update(key, [...new Set([...kept, ...added])]);
    await this.refresh();
    this.host.onChange();
  }
}
