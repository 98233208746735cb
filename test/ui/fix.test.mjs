import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SAMPLE } from '../../scripts/project.mjs';
import { call } from '../stand-in/server.mjs';
import { until } from '../support/scratch.mjs';
import { sharedWindow } from '../support/shared-window.mjs';
import { NO_LANGUAGE_SERVER } from '../support/window.mjs';

const STRICT = 'assert.equal(totalOf([{ cents: 2500, quantity: 2 }]), 5000);';
const WEAK = 'assert.ok(totalOf([{ cents: 2500, quantity: 2 }]));';

describe('Fix Until Tests Pass, in the panel', () => {
  const ui = sharedWindow({
    settings: { ...NO_LANGUAGE_SERVER, 'greenlight.mode': 'edit', 'workbench.editor.useModal': 'off' },
  });
  const pathOf = (name) => join(ui.profile.workspace, name);
  const replaceIn = (name, old, text) =>
    writeFileSync(pathOf(name), readFileSync(pathOf(name), 'utf8').replace(old, text));
  const edit = (name, old, text) => [
    call('edit_file', { path: pathOf(name), old_text: old, new_text: text }),
  ];
  const verdict = (name) => ui.panel.getByRole('region', { name: `Verdict: ${name}`, exact: true });
  const atLine = (line) => ui.page.locator('.statusbar').getByText(`Ln ${line}, Col 1`).waitFor();

  before(async () => {
    await ui.openPanel();
    await ui.button('Enter API key').click();
    await ui.typeKey();
    await ui.button('Fix Until Tests Pass').waitFor();
  });
  beforeEach(() => cpSync(SAMPLE, ui.profile.workspace, { recursive: true }));

  it('goes from the button to a verified card, which goes stale and is verified again', async () => {
    await ui.startOver(edit('src/shipping.js', '> FREE_FROM', '>= FREE_FROM'), 'Fixed.');
    await ui.button('Fix Until Tests Pass').click();
    await verdict('Verified').waitFor();
    assert.deepEqual(await verdict('Verified').getByRole('link').allTextContents(), [
      'an order of exactly $50 ships free',
      'src/shipping.js',
    ]);

    replaceIn('src/shipping.js', '495', '500');
    await verdict('Verified, stale').getByRole('button', { name: 'Verify again' }).click();
    await verdict('Failing').getByRole('link', { name: 'a small order pays for shipping' }).waitFor();
    assert.equal(ui.api.requests.length, 2);
  });

  it('goes from the button to a review card that shows the weakened assertion', async () => {
    await ui.startOver(() => (replaceIn('test/cart.test.js', STRICT, WEAK), 'All the tests pass.'));
    await ui.button('Fix Until Tests Pass').click();
    const card = verdict('Needs review');
    await card.locator('.removed').getByText(STRICT).waitFor();
    await card.locator('.added').getByText(WEAK).waitFor();
    await card.getByText('With the original tests').waitFor();
    await card.getByRole('link', { name: 'cart.test.js:14' }).first().click();
    await atLine(14);
    await ui.button('Accept findings').click();
    await card.getByText('You accepted these findings.').waitFor();
  });

  it('asks before it changes a test, and lists the change as approved', async () => {
    await ui.startOver(edit('test/cart.test.js', '}]), 5000', '}]), 5495'), 'The test was wrong.');
    await ui.send('/fix the limit itself pays');
    await ui.panel.getByText('decides what the tests check').waitFor();
    await ui.button('Approve').click();
    await verdict('Verified').getByText('changed with approval').waitFor();
  });

  it('opens a failure from the test card, and aims the fix at those that are ticked', async () => {
    replaceIn('src/shipping.js', '495', '500');
    await ui.startOver(edit('src/shipping.js', '> FREE_FROM', '>= FREE_FROM'), 'Fixed.');
    await ui.button('Run the tests').click();
    const card = ui.panel.getByRole('group', { name: 'Test results' });
    await card.getByText('2 failed, 2 passed').waitFor();
    await card.getByRole('link', { name: 'a small order pays for shipping' }).click();
    await atLine(10);
    await card.getByRole('checkbox', { name: 'Fix a small order' }).uncheck();
    await ui.button('Fix 1 test').click();
    await verdict('Partly fixed').waitFor();
  });

  it('acts once on a double click of Fix, Verify again, or Rewind and resend', async () => {
    const isOver = () => ui.panel.locator('.rows[data-busy=false]').waitFor();
    await ui.startOver('I cannot.', 'One.', 'Two.');
    await ui.button('Fix Until Tests Pass').dblclick();
    await verdict('Failing').waitFor();
    await ui.button('Verify again').dblclick();
    await verdict('Failing').nth(1).waitFor();
    await ui.send('First wording');
    await ui.panel.getByText('One.').waitFor();
    await ui.panel.getByText('First wording').hover();
    await ui.button('Edit this message').click();
    await ui.panel.getByRole('textbox', { name: 'New wording' }).fill('Second wording');
    await ui.button('Rewind and resend').dblclick();
    await ui.panel.getByText('Two.').waitFor();
    await isOver();
    assert.deepEqual(
      [await verdict('Failing').count(), await ui.panel.locator('.rewound').count(), ui.api.requests.length],
      [2, 1, 3],
    );
    assert.equal(await ui.page.locator('.notification-toast').count(), 0);
  });

  it('ends "Allow edits for this conversation" when the mode is changed in Settings', async () => {
    const setMode = async (label) => {
      await ui.page.locator('.settings-editor select[aria-label="greenlight.mode"]').selectOption({ label });
      const shown = ui.panel.getByRole('combobox', { name: 'Mode' }).locator('option:checked');
      await until(async () => (await shown.textContent()) === label);
    };
    await ui.startOver(edit('README.md', '#', '##'), 'One.', edit('README.md', '##', '###'), 'Two.');
    await ui.command('Preferences: Open User Settings');
    await ui.page.locator('.settings-editor .settings-header .monaco-editor').click();
    await ui.page.keyboard.insertText('@id:greenlight.mode');
    await setMode('Approve each change');
    await ui.send('Edit');
    await ui.button('Allow edits for this conversation').click();
    await ui.panel.getByText('One.').waitFor();
    await setMode('Read only');
    await setMode('Approve each change');
    await ui.send('Edit again');
    await ui.button('Reject').click();
    await ui.panel.getByText('Two.').waitFor();
    await setMode('Auto-edit');
  });

  it('asks for a command where it finds no runner, and remembers it', async () => {
    for (const name of ['package.json', 'test']) rmSync(pathOf(name), { recursive: true });
    await ui.startOver();
    await ui.command('Greenlight: Fix Until Tests Pass');
    await ui.page.getByPlaceholder('make test').fill('echo typed');
    await ui.page.keyboard.press('Enter');
    await verdict('Unverified').getByText('Ran echo typed in shop').waitFor();
    await ui.startOver();
    await ui.button('Fix Until Tests Pass').click();
    await verdict('Unverified').getByText('Ran echo typed in shop').waitFor();
  });
});
