import * as vscode from 'vscode';
import { PathIndex } from '../../system/path-index';
import type { Searcher } from '../../system/searcher';
import { workspaceRoots } from '../editor-files';

/** The workspace's paths, listed when they are first wanted, and again once a file has come or gone. */
export class WorkspacePaths implements vscode.Disposable {
  private listing: Promise<PathIndex> | undefined;
  private last: PathIndex | undefined;
  private isStale = true;
  private subscriptions: vscode.Disposable | undefined;

  constructor(private readonly searcher: Searcher) {}

  /** The last listing, which is there at once, while a new one may be under way. */
  async quick(): Promise<PathIndex> {
    const fresh = this.fresh();
    fresh.catch(() => undefined);
    return this.last ?? fresh;
  }

  async fresh(): Promise<PathIndex> {
    this.subscriptions ??= this.watch();
    if (this.last && !this.isStale && !this.listing) return this.last;
    return (this.listing ??= this.list().finally(() => (this.listing = undefined)));
  }

  dispose(): void {
    this.subscriptions?.dispose();
  }

  private async list(): Promise<PathIndex> {
    this.isStale = false;
    return (this.last = await PathIndex.of(workspaceRoots(), this.searcher));
  }

  private watch(): vscode.Disposable {
    const { workspace } = vscode;
    const watcher = workspace.createFileSystemWatcher('**');
    const outdate = (): void => void (this.isStale = true);
    const onFile = ({ path }: vscode.Uri): unknown => path.includes('/.git/') || outdate();
    return vscode.Disposable.from(
      watcher,
      watcher.onDidCreate(onFile),
      watcher.onDidDelete(onFile),
      watcher.onDidChange(({ path }) => path.endsWith('ignore') && outdate()),
      workspace.onDidChangeWorkspaceFolders(outdate),
      workspace.onDidChangeConfiguration(outdate),
    );
  }
}
