import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launchBrowser } from '../../scripts/editors/code-server.mjs';
import { findEditor } from '../../scripts/editors/programs.mjs';
import { ROOT } from '../../scripts/project.mjs';
import { afterTest, until } from '../support/scratch.mjs';
import { controlsOf, VIEWPORT } from '../support/window.mjs';

const editor = await findEditor();

function start(variables) {
  const env = { ...process.env, ...variables };
  const child = spawn(process.execPath, ['scripts/start.mjs'], { cwd: ROOT, env });
  const run = { child, printed: '', closed: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (run.printed += chunk));
  afterTest(() => (child.kill(), run.closed));
  return run;
}

describe('npm start', function () {
  this.timeout(240_000);

  it('gives the command that mends a missing editor', async () => {
    const empty = join(ROOT, 'no-such-folder');
    const run = start({
      GREENLIGHT_EDITOR: 'code-server',
      PATH: '',
      HOME: empty,
      XDG_CACHE_HOME: empty,
      LOCALAPPDATA: empty,
      GREENLIGHT_CODE_SERVER: '',
      GREENLIGHT_VSCODE: '',
    });
    assert.deepEqual(await run.closed, [1, null]);
    assert.match(run.printed, /micromamba create .* code-server=/);
  });

  if (editor.kind === 'desktop') {
    it('opens the desktop editor', async () => {
      const run = start();
      await until(() => run.printed.includes('open in VS Code') || run.child.exitCode !== null, 180_000);
      assert.match(run.printed, /open in VS Code/);
    });
    return;
  }

  it('serves the editor behind a password, plays a question, a fix and an undo with real tools, and cleans up', async () => {
    const run = start();
    const printed = /project is in (.*), which[^]*Open +(http:\/\/localhost:\d+\/)\nPassword +(\S+)\n/;
    const [, workspace, url, password] = await until(
      () => printed.exec(run.printed) ?? (run.child.exitCode && assert.fail(run.printed)),
      180_000,
    );
    const browser = await launchBrowser();
    afterTest(() => browser.close());
    const { page, panel, button, send } = controlsOf(await browser.newPage({ viewport: VIEWPORT }));
    await page.goto(url);
    await page.locator('input[type=password]').fill(password);
    await page.keyboard.press('Enter');

    await page.getByRole('button', { name: 'Run the scripted demo' }).click();
    await panel.getByText('No model is reading this').waitFor();
    await panel.getByRole('link', { name: 'src/shipping.js:5-8' }).waitFor();
    const sources = () =>
      ['cart.js', 'shipping.js'].map((name) => readFileSync(join(workspace, 'src', name), 'utf8'));
    const before = sources();

    await send('/fix');
    for (const question of ['Make this change?', 'Run these tests?']) {
      await panel.getByText(question).waitFor();
      await button('Approve').click();
    }
    await panel.getByText('A variant fails, so it is shown to the model.').waitFor();
    await button('Allow all 2 edits of this reply').click();
    await panel.getByRole('heading', { name: 'Verified' }).waitFor();
    assert.deepEqual(sources(), [before[0], before[1].replace('> FREE_FROM', '>= FREE_FROM')]);

    await panel.getByRole('link', { name: 'src/shipping.js', exact: true }).last().click();
    await page.locator('.codelens-decoration').getByText('Undo').click();
    await panel.getByRole('heading', { name: 'Stale' }).waitFor();
    assert.deepEqual(sources(), before);
    await page.locator('.statusbar').getByText('End the scripted demo').click();
    await button('Enter API key').waitFor();
    await panel.getByText('opus-5-6').waitFor();

    run.child.kill('SIGINT');
    assert.deepEqual([await run.closed, existsSync(workspace)], [[0, null], false]);
    await assert.rejects(fetch(url));
  });
});
