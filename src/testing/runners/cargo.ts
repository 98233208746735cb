// Rust crates and workspaces. Their tests report through injected/cargo-test.ts.
import { join } from 'node:path';
import { readText } from '../../system/files';
import type { Launch, Runner, Suite } from './runner';
import { shim } from './shims';

export const cargo: Runner = {
  async detect(folder: string, root: string): Promise<Suite[]> {
    const manifest = await readText(join(folder, 'Cargo.toml'));
    if (!manifest) return [];
    // Left to itself, a workspace whose root is a crate too tests only that crate.
    const isWhole = /^\s*\[workspace[\].]/m.test(manifest) && !/^\s*default-members\b/m.test(manifest);
    return [{ command: isWhole ? 'cargo test --workspace' : 'cargo test', cwd: folder, root, scripts: [] }];
  },

  async attach(launch: Launch): Promise<undefined> {
    // Cargo goes by file times, so in a shared build folder the copy and the project would run each other's code.
    const target = join(launch.suite.cwd, 'target');
    if (launch.isCopy) Object.assign(launch.env, { CARGO_TARGET_DIR: target, CARGO_BUILD_BUILD_DIR: target });
    await shim('cargo', launch);
  },
};
