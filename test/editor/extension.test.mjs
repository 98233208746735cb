import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, MADE_UP_KEY, resultsIn } from '../stand-in/server.mjs';
import { afterTest, setEnvironment, strictApi, until, writeFiles } from '../support/scratch.mjs';

const { commands, extensions, Position, window, workspace } = globalThis.vscode;
const root = workspace.workspaceFolders[0].uri.fsPath;

async function configure(settings) {
  for (const [name, value] of Object.entries(settings)) {
    await workspace.getConfiguration().update(name, value, true);
    afterTest(() => workspace.getConfiguration().update(name, undefined, true));
  }
}

describe('in the extension host', () => {
  let api;
  const ask = (...steps) => (api.script(...steps), commands.executeCommand('greenlight.open', 'Go.'));
  const use = async (name, file, input) => {
    assert.equal((await ask([call(name, { path: join(root, file), ...input })], 'Done.')).status, 'done');
    return resultsIn(api.requests.at(-1))[0].text;
  };
  const bytesOf = (file) => readFileSync(join(root, file));
  const changeOneToTwo = (file) => use('edit_file', file, { old_text: '1', new_text: '2' });

  beforeEach(async () => {
    api = await strictApi();
    await configure({ 'greenlight.baseUrl': api.url, 'greenlight.mode': 'edit' });
    setEnvironment({ ANTHROPIC_API_KEY: MADE_UP_KEY });
    await commands.executeCommand('greenlight.newConversation');
    await commands.executeCommand('greenlight.importApiKey');
  });

  it('every command in the manifest exists', async () => {
    const declared = extensions.getExtension('greenlight.greenlight-agent').packageJSON.contributes.commands;
    const existing = await commands.getCommands();
    assert.deepEqual(
      declared.filter(({ command }) => !existing.includes(command)),
      [],
    );
  });

  it('the key in the environment is used only once it is imported', async () => {
    await commands.executeCommand('greenlight.clearApiKey');
    assert.deepEqual([(await ask('Hi.')).remedy, api.received.length], ['setKey', 0]);
    await commands.executeCommand('greenlight.importApiKey');
    await until(() => api.requests.length === 1);
  });

  it('a workspace can set the test command, but not the endpoint, the mode or a limit', async () => {
    const other = await strictApi();
    const settings = {
      baseUrl: other.url,
      mode: 'read',
      maxSteps: 1,
      testCommand: 'echo from the workspace',
    };
    const lines = Object.entries(settings).map(
      ([name, value]) => `"greenlight.${name}": ${JSON.stringify(value)},`,
    );
    const isLoaded = () => workspace.getConfiguration('greenlight').get('testCommand') !== '';
    writeFiles(root, { '.vscode/settings.json': `// A comment\r\n{\r\n${lines.join('\r\n')}\r\n}` });
    afterTest(() => workspace.getConfiguration('greenlight').update('testCommand', undefined, false));
    await until(isLoaded);
    assert.match(await use('run_tests', ''), /\nfrom the workspace$/);
    assert.equal(other.received.length, 0);
  });

  it("search runs the editor's own ripgrep", async () => {
    setEnvironment({ PATH: '' });
    assert.equal(
      await use('search', 'src', { pattern: 'const FLAT' }),
      `${join(root, 'src', 'shipping.js')}\n1:const FLAT_RATE = 495;`,
    );
  });

  it('run_tests gives per-test results', async () => {
    assert.match(
      await use('run_tests', ''),
      /^FAILED: 1 failed, 3 passed\.\n\n✗ an order of exactly \$50 ships free/,
    );
  });

  const FORMS = {
    'UTF-8 with a BOM and mixed endings': (text) => Buffer.from(`\uFEFF${text}\r\né\n`),
    'UTF-16': (text) => Buffer.from(`\uFEFF${text}\r\né`, 'utf16le'),
    'big-endian UTF-16': (text) => Buffer.from(`\uFEFF${text}\r\né`, 'utf16le').swap16(),
  };
  for (const [form, save] of Object.entries(FORMS)) {
    it(`an edit keeps ${form}`, async () => {
      writeFiles(root, { [form]: save('x=1') });
      assert.equal(await use('read_file', form), '1\tx=1\n2\té');
      await changeOneToTwo(form);
      assert.deepEqual(bytesOf(form), save('x=2'));
    });
  }

  it('an edit that would damage a file is refused, and works once files.encoding is set as it says', async () => {
    const save = (text) => Buffer.from(`${text}\n\x99`, 'latin1');
    writeFiles(root, { legacy: save('x=1') });
    assert.match(await changeOneToTwo('legacy'), /Nothing was written.*files\.encoding/);
    assert.deepEqual(bytesOf('legacy'), save('x=1'));
    await configure({ 'files.encoding': 'windows1252' });
    assert.equal(await changeOneToTwo('legacy'), 'Edited at line 1.');
    assert.deepEqual(bytesOf('legacy'), save('x=2'));
  });

  it('an edit keeps a guessed encoding', async () => {
    const save = (text) =>
      Buffer.from(`${text}\n${'Größe, Bäume und Würde für die Schüler. '.repeat(9)}`, 'latin1');
    await configure({ 'files.autoGuessEncoding': true });
    writeFiles(root, { guessed: save('x=1') });
    await changeOneToTwo('guessed');
    assert.deepEqual(bytesOf('guessed'), save('x=2'));
  });

  it('an edit follows a file whose byte order mark came or went on the disk', async () => {
    await configure({ 'files.encoding': 'utf8bom' });
    for (const mark of ['', '\uFEFF', '']) {
      writeFiles(root, { marked: `${mark}x=1` });
      await changeOneToTwo('marked');
      assert.equal(bytesOf('marked').toString(), `${mark}x=2`);
    }
  });

  it('an edit to a file with unsaved typing is refused, and shows in the editor once that is saved', async () => {
    writeFiles(root, { typed: 'x=1\n' });
    const editor = await window.showTextDocument(await workspace.openTextDocument(join(root, 'typed')));
    await editor.edit((builder) => builder.insert(new Position(0, 0), 'mine\n'));
    assert.match(await changeOneToTwo('typed'), /has unsaved changes/);
    await editor.document.save();
    await changeOneToTwo('typed');
    await until(() => editor.document.getText() === 'mine\nx=2\n');
  });

  for (const command of ['stop', 'newConversation']) {
    it(`${command} ends a turn in mid-stream`, async () => {
      const turn = ask({ content: [], fault: 'hang' });
      await until(() => api.requests.length);
      await commands.executeCommand(`greenlight.${command}`);
      assert.equal((await turn).status, 'stopped');
    });
  }
});
