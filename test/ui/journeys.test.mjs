// A new user's first minutes, in order, in one clean editor.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { VSIX } from '../../scripts/project.mjs';
import { call, MADE_UP_KEY, resultsIn, text, thinking } from '../stand-in/server.mjs';
import { violationsIn } from '../support/axe.mjs';
import { until } from '../support/scratch.mjs';
import { reach } from '../support/keyboard.mjs';
import { sharedWindow } from '../support/shared-window.mjs';

describe('the installed VSIX', () => {
  const ui = sharedWindow();

  it('is not activated until it is used, and has a walkthrough', async () => {
    const { page, profile } = ui;
    const isActivated = () =>
      readdirSync(profile.userData, { recursive: true }).some((name) => basename(name) === 'Greenlight.log');
    await ui.command('Welcome: Open Walkthrough...');
    await ui.pick('Greenlight', 'Get Started with Greenlight');
    await page.getByRole('button', { name: 'Enter API key' }).waitFor();
    assert.equal(isActivated(), false);
    await ui.command('View: Close All Editors');
    await ui.openPanel();
    await until(isActivated);
  });

  it('asks for a key, keeps the question through a rejected one, and opens a citation at its line', async () => {
    const { api, page, panel, button, profile } = ui;
    await panel.getByText('A Claude subscription (Pro or Max) is not an API key').waitFor();
    await button('Enter API key').click();
    await ui.typeKey('a-wrong-made-up-key');

    api.script(
      [call('search', { path: profile.workspace, pattern: 'FREE_FROM' })],
      'The rule is at `src/shipping.js:7`.',
    );
    await ui.send('When is shipping free?');
    await panel.getByRole('alert').getByText('The API key was rejected').waitFor();
    await button('Replace API key').click();
    await ui.typeKey();

    await panel.getByRole('link', { name: 'src/shipping.js:7' }).click();
    await page.getByRole('tab', { name: /shipping\.js/, selected: true }).waitFor();
    await page.locator('.statusbar').getByText('Ln 7, Col 1').waitFor();
    assert.equal(api.requests[0].messages[0].content.at(-1).text, 'When is shipping free?');
  });

  it('fixes a failing suite, with one edit rejected and the next approved', async () => {
    const { api, panel, button, profile } = ui;
    const path = join(profile.workspace, 'src', 'shipping.js');
    const original = readFileSync(path, 'utf8');
    const runTests = [call('run_tests', { path: profile.workspace })];
    await ui.startOver(
      runTests,
      [
        thinking('One fails.\n\nIt is about shipping.'),
        call('search', { path: profile.workspace, pattern: 'shippingFor' }),
      ],
      [call('read_file', { path })],
      [call('edit_file', { path, old_text: '= 5000', new_text: '= 4999' })],
      [
        text('The comparison, then.'),
        call('edit_file', { path, old_text: '> FREE_FROM', new_text: '>= FREE_FROM' }),
      ],
      runTests,
      'All four pass.',
    );
    const card = panel.locator('.awaiting');
    await ui.send('Run the tests and fix what fails');
    await card.getByText('test: node --test').waitFor();
    await button('Approve').click();

    await card.locator('.added').getByText('const FREE_FROM = 4999;').waitFor();
    await panel
      .getByRole('textbox', { name: 'Note for the model' })
      .fill('Keep the limit. Fix the comparison.');
    await button('Reject').click();
    await card.locator('.added').getByText('subtotal >= FREE_FROM').waitFor();
    assert.equal(readFileSync(path, 'utf8'), original);
    assert.match(resultsIn(api.requests.at(-1))[0].text, /Their note: Keep the limit\. Fix the comparison\./);
    await button('Approve').click();

    await panel.getByText('All four pass.').waitFor();
    assert.deepEqual(await panel.locator('.outcome').allTextContents(), [
      '1 failed, 3 passed',
      '3 matches',
      '8 lines',
      'Rejected',
      '+1 −1',
      '4 passed',
    ]);
    assert.equal(readFileSync(path, 'utf8'), original.replace('> FREE_FROM', '>= FREE_FROM'));
    await panel.getByRole('region', { name: 'Verdict: Verified' }).waitFor();

    assert.equal(await panel.getByText('It is about shipping.').count(), 0);
    await panel.locator('.thinking summary').click();
    await panel.getByText('It is about shipping.').waitFor();
    await panel.locator('.call summary').first().click();
    await panel.getByText('Input to run_tests').waitFor();
    const [input, output] = await panel.locator('.call .code-block pre').allTextContents();
    assert.deepEqual([JSON.parse(input), output], [runTests[0].input, resultsIn(api.requests[1])[0].text]);
  });

  it('works by keyboard alone, tells a screen reader of approvals and replies, and passes axe', async () => {
    const { page, panel, button, announcer, profile } = ui;
    const path = join(profile.workspace, 'src', 'cart.js');
    const edit = (text) => [call('edit_file', { path, old_text: 'import', new_text: `// ${text}\nimport` })];
    const press = async (control, key) => (await reach(page, control, key), page.keyboard.press('Enter'));
    const reply = { content: [text('### Noted\n\nIt is **now** at `src/cart.js:1`.')], paceMs: 20 };
    await ui.command('View: Close All Editors');
    await ui.startOver([call('read_file', { path })], edit('no'), edit('yes'), reply);
    await announcer.evaluate((region) => {
      globalThis.heard = [];
      const listen = () => region.textContent && globalThis.heard.push(region.textContent);
      new region.ownerDocument.defaultView.MutationObserver(listen).observe(region, { childList: true });
    });
    await until(() =>
      panel.getByRole('textbox', { name: 'Message' }).evaluate((box) => box.matches(':focus')),
    );
    await page.keyboard.type('Note it');
    await page.keyboard.press('Enter');
    await button('Reject').waitFor();
    assert.deepEqual(await violationsIn(panel), []);
    await press(button('Reject'));
    await panel.locator('.awaiting .added').getByText('yes').waitFor();
    await press(button('Approve'));
    await panel.locator('.cost').waitFor();
    await press(panel.locator('.call summary').first());
    await panel.getByText('Input to read_file').waitFor();
    assert.deepEqual(await violationsIn(panel), []);
    await press(button(`Undo ${join('src', 'cart.js')}`), 'Tab');
    await page.locator('.monaco-dialog-box .monaco-button:focus', { hasText: 'Undo' }).waitFor();
    await page.keyboard.press('Enter');
    await until(() => !readFileSync(path, 'utf8').includes('// yes'));

    const waiting = `Waiting for your approval: Edit ${join('src', 'cart.js')}. Make this change?`;
    const heard = await announcer.evaluate(() => globalThis.heard);
    assert.deepEqual(heard.slice(0, -1), ['Working.', waiting, 'Working.', waiting, 'Working.']);
    assert.match(heard.at(-1), /^Finished\.\s+Noted\s+It is now at src\/cart\.js:1\.$/);
  });

  it('leaves the key in no file of the profile', async () => {
    // A running editor renames files while they are listed.
    await ui.quit();
    const files = readdirSync(ui.profile.folder, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const holding = (part) =>
      files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(part));
    assert.equal(
      holding('When is shipping free?').some(({ name }) => name === 'log.jsonl'),
      true,
    );
    assert.deepEqual(holding(MADE_UP_KEY), []);
  });

  it('ships the bundles and their notices within 2 MB, and nothing of the demo or the tests', () => {
    const extensions = join(ui.profile.folder, 'extensions');
    const folder = join(
      extensions,
      readdirSync(extensions).find((name) => name.startsWith('greenlight.')),
    );
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const scripts = files.filter(({ name }) => /\.[cm]?[jt]sx?$/.test(name));
    assert.deepEqual(scripts.map(({ name }) => name).sort(), [
      'anthropic-ai-sdk.js',
      'cargo.js',
      'extension.js',
      'go.js',
      'jest-filter.js',
      'jest-reporter.js',
      ...['go', 'java', 'javascript', 'python', 'rust'].map((language) => `lezer-${language}.js`),
      'main.js',
      'mcp-client.js',
      'mocha-reporter.js',
      'node-reporter.js',
      'preload.js',
      'vitest-reporter.js',
      'yaml.js',
    ]);
    assert.match(
      readFileSync(join(folder, 'dist', 'ThirdPartyNotices.txt'), 'utf8'),
      /@anthropic-ai\/sdk [^]*@vscode\/codicons [^]*preact /,
    );
    assert.ok(statSync(VSIX).size <= 2_000_000);
    for (const { parentPath, name } of scripts)
      assert.doesNotMatch(readFileSync(join(parentPath, name), 'utf8'), /scripted.demo/i);
  });
});
