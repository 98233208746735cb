import assert from 'node:assert/strict';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { BlobStore } from '../../src/system/blobs.ts';
import { SETTLING_MS } from '../../src/system/file-tree.ts';
import { Redactor } from '../../src/system/redactor.ts';
import { changesBetween } from '../../src/system/snapshots/snapshot.ts';
import { SnapshotStore } from '../../src/system/snapshots/store.ts';
import { MADE_UP_KEY } from '../stand-in/server.mjs';
import { scratchFolder, until, writeFiles } from '../support/scratch.mjs';

const { signal } = new AbortController();

function startStore(files) {
  const root = scratchFolder(files);
  const redactor = new Redactor();
  redactor.add(MADE_UP_KEY);
  const blobs = new BlobStore(join(root, 'state'), redactor);
  const store = new SnapshotStore({
    blobs,
    leftOut: [blobs.stateFolder],
    useOfIgnored: (name) => (name.endsWith('.js') ? 'bytes' : 'stamp'),
    gitEnvironment: () => undefined,
  });
  return { root, blobs, take: () => store.take([root], signal) };
}

describe('snapshots', () => {
  it('keep raw bytes, also in a nested repo, and see each kind of change', async () => {
    const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0x61, 0x0d, 0x0a, 0x99, 0]);
    const { root, blobs, take } = startStore({
      'inner/.git/HEAD': '',
      'inner/a': bytes,
      gone: '',
      mode: '',
      same: '1',
    });
    const before = await take();
    writeFiles(root, {
      'inner/a': Buffer.from(bytes).reverse(),
      'inner/.git/HEAD': 'x',
      added: '',
      same: '1',
    });
    rmSync(join(root, 'gone'));
    chmodSync(join(root, 'mode'), 0o444);
    const changes = changesBetween(before, await take());
    assert.deepEqual(changes.map(({ name }) => name).sort(), ['added', 'gone', 'inner/a', 'mode']);
    assert.deepEqual(blobs.read(before.files.get(join(root, 'inner', 'a')).version), bytes);
  });

  it('see every change in folders that they no longer read again', async () => {
    const names = ['added', 'written', 'ignored', 'environment', 'repo'];
    const { root, take } = startStore({
      ...Object.fromEntries(names.map((name) => [`${name}/deep/a.txt`, '1'])),
      '.gitignore': 'ignored/\n',
    });
    const madeAt = Date.now();
    await until(() => Date.now() - madeAt > SETTLING_MS + 20);
    const before = await take();
    assert.deepEqual(changesBetween(before, await take(), 'stamp'), []);
    writeFiles(root, { 'added/deep/b.txt': '', 'written/deep/a.txt': '2', '.gitignore': '' });
    writeFiles(root, { 'environment/deep/pyvenv.cfg': '', 'repo/deep/.git/HEAD': '' });
    const after = await take();
    assert.deepEqual(
      changesBetween(before, after).map(({ name }) => name),
      ['.gitignore', 'added/deep/b.txt', 'written/deep/a.txt', 'environment/deep/a.txt'],
    );
    assert.equal(after.files.get(join(root, 'ignored', 'deep', 'a.txt')).isKept, true);
    assert.deepEqual(after.repos, [join(root, 'repo', 'deep')]);
  });

  it('keep no secret, and no ignored file that the verdict cannot need', async () => {
    const { take } = startStore({
      '.gitignore': '\uFEFFout/\r\n',
      'out/a.js': '',
      'out/a.bin': '',
      '.env': 'A=1',
      key: MADE_UP_KEY,
      'node_modules/a.js': '',
      'py/pyvenv.cfg': '',
    });
    const { files, dependencyFolders } = await take();
    assert.deepEqual(Object.fromEntries([...files.values()].map(({ name, isKept }) => [name, isKept])), {
      '.gitignore': true,
      'out/a.js': true,
      'out/a.bin': false,
      '.env': false,
      key: false,
    });
    assert.equal(dependencyFolders.length, 2);
  });
});
