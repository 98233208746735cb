import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { call, failure, MADE_UP_KEY, resultsIn, text, thinking } from '../stand-in/server.mjs';
import { pasteImage } from '../support/clipboard.mjs';
import { withCopiesOfItsTurn } from '../support/logs.mjs';
import { asksForSummary, extendsRequest } from '../support/requests.mjs';
import { until } from '../support/scratch.mjs';
import { sharedWindow } from '../support/shared-window.mjs';
import { NO_LANGUAGE_SERVER } from '../support/window.mjs';

const DRAFT = 'See @README.md and @src/cart.js ';

describe('conversations, in the editor', () => {
  const ui = sharedWindow({
    env: { ANTHROPIC_API_KEY: MADE_UP_KEY },
    settings: { ...NO_LANGUAGE_SERVER, 'greenlight.maxCostUsd': 0.5, 'window.dialogStyle': 'custom' },
  });
  const pathOf = (name) => join(ui.profile.workspace, name);
  const messageBox = (within = ui.panel) => within.getByRole('textbox', { name: 'Message' });
  const listed = (title) => ui.page.locator('.quick-input-list-entry', { hasText: title });
  const storedLogs = () =>
    readdirSync(ui.profile.userData, { recursive: true })
      .filter((name) => name.endsWith('log.jsonl'))
      .map((name) => join(ui.profile.userData, name));
  const logWith = (words) => storedLogs().find((log) => readFileSync(log, 'utf8').includes(words));
  /** With a chip that stays, one that is removed, and an image. */
  const writeDraft = async (within = ui.panel) => {
    await messageBox(within).fill(DRAFT);
    await ui.button('Remove cart.js', within).click();
    await pasteImage(ui.page, messageBox(within));
    await within.locator('.composer .chip img').waitFor();
  };
  const hasWholeDraft = async (within = ui.panel, text = DRAFT) => {
    await until(async () => (await messageBox(within).inputValue()) === text);
    await within.locator('.composer .chip').getByRole('link', { name: 'README.md' }).waitFor();
    await until(() => within.locator('.composer .chip img').evaluate((image) => image.naturalWidth === 90));
    assert.deepEqual(await within.locator('.composer .chip').allTextContents(), ['README.md', 'image.png']);
  };
  const draftFiles = () =>
    readdirSync(ui.profile.userData, { recursive: true }).filter((name) =>
      /greenlight.*draft$/.test(dirname(name)),
    );
  before(() => ui.importKey());

  it('counts down to a retry, which Stop ends', async () => {
    await ui.startOver(
      failure(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '100' } }),
      'Through.',
    );
    await ui.send('Hurry');
    const countdown = ui.panel.getByRole('status').getByText('Trying again in');
    const seconds = async () => Number(/\d+/.exec(await countdown.textContent()));
    const first = await seconds();
    assert.ok(first > 60 && first <= 100, `${first} s`);
    await until(async () => (await seconds()) < first);
    await ui.button('Stop').click();
    await countdown.waitFor({ state: 'detached' });
    assert.equal(ui.api.requests.length, 1);
    await ui.button('Continue').click();
    await ui.panel.getByText('Through.').waitFor();
  });

  it('pauses at the cost limit with Continue, and shows the cost, the context and a summary', async () => {
    const { panel, api } = ui;
    const dear = {
      content: [call('read_file', { path: pathOf('README.md') })],
      usage: { output_tokens: 30_000 },
    };
    await ui.startOver(dear, 'Went on.', 'All that matters.');
    await ui.send('Spend');
    await panel.getByText('Paused at the limit of $0.50 a turn.').waitFor();
    assert.match(await panel.locator('.cost').textContent(), /0% cached · 30k out · \$0\.6\d$/);
    assert.match(
      await panel.getByRole('region', { name: 'Usage' }).textContent(),
      /^31k of 100k\$0\.6\d in all$/,
    );
    assert.equal(api.requests.length, 1);
    await ui.button('Continue').click();
    await panel.getByText('Went on.').waitFor();

    await ui.button('Summarise now').click();
    await panel.getByText(/^Summarised .* tokens/).click();
    await panel.getByText('All that matters.').waitFor();
    assert.ok(asksForSummary(api.requests.at(-1)) && (await panel.getByText('Went on.').isVisible()));
  });

  it('brings back an interrupted approval, a tab and the drafts after a reload, and continues', async () => {
    const { panel, tab, api } = ui;
    const write = call('write_file', { path: pathOf('asked'), content: 'x' });
    await ui.startOver([thinking('Signed'), text('Writing.'), write], 'In the tab.', [write], 'Written.');
    await ui.send('Write');
    await panel.getByRole('textbox', { name: 'Note for the model' }).fill('half a note');
    await writeDraft();
    await ui.command('Greenlight: New Conversation in a Tab');
    await ui.send('Meanwhile', tab);
    await tab.getByText('In the tab.').waitFor();
    await messageBox(tab).fill('half another');

    await ui.reload();
    await panel.getByText('This turn was interrupted.').waitFor();
    await tab.getByText('In the tab.').waitFor();
    await hasWholeDraft(panel, `half a note\n${DRAFT}`);
    assert.deepEqual(
      [await messageBox(tab).inputValue(), await ui.button('Approve').count(), api.requests.length],
      ['half another', 0, 2],
    );
    await ui.command('View: Close All Editors');
    await ui.button('Continue').click();
    await ui.button('Approve').waitFor();
    assert.ok(extendsRequest(api.requests[2], api.requests[0]) && !existsSync(pathOf('asked')));
    assert.match(resultsIn(api.requests[2])[0].text, /^Not run/);
    await ui.button('Approve').click();
    await panel.getByText('Written.').waitFor();

    api.script('Seen.');
    await ui.button('Send').click();
    await panel.getByText('Seen.').waitFor();
    const blocks = api.requests.at(-1).messages.at(-1).content;
    assert.deepEqual(
      blocks.map(({ type, text = type }) => text.split('\n')[0]),
      ['[image.png]', 'image', `[${pathOf('README.md')}]`, 'half a note'],
    );
    assert.deepEqual(draftFiles(), []);
  });

  it('gives the approval key to the card in sight, and keeps the draft of a closed tab', async () => {
    const { page, tab } = ui;
    const write = (name) => [call('write_file', { path: pathOf(name), content: 'x' })];
    await ui.startOver(write('side'), write('tab'), 'Wrote the tab.');
    await ui.send('In the side bar');
    await ui.button('Approve').waitFor();
    await ui.command('View: Toggle Primary Side Bar Visibility');
    await ui.command('Greenlight: New Conversation in a Tab');
    await ui.send('In a tab', tab);
    await ui.button('Approve', tab).waitFor();
    await page.keyboard.press('ControlOrMeta+Alt+Enter');
    await tab.getByText('Wrote the tab.').waitFor();
    await writeDraft(tab);
    await page.keyboard.press('ControlOrMeta+Alt+Enter');
    await ui.button('Stop').click();
    assert.deepEqual([existsSync(pathOf('tab')), existsSync(pathOf('side'))], [true, false]);

    await ui.command('View: Close All Editors');
    await ui.command('Greenlight: History');
    await listed('In a tab').click();
    await hasWholeDraft();
  });

  it('offers Reopen when the log has grown elsewhere, and gives the unsent messages back in order', async () => {
    await ui.startOver('Mine.');
    await ui.send('Shared one');
    await ui.panel.locator('.cost').waitFor();
    appendFileSync(logWith('Shared one'), '\n');
    for (const message of ['first', 'second']) await ui.send(message);
    await ui.panel.locator('.queued').getByText('second').waitFor();
    await ui.button('Reopen').click();
    await until(async () => (await messageBox().inputValue()) === 'first\nsecond');
  });

  it('searches, renames, resumes and deletes a conversation, whose draft stays and goes with it', async () => {
    const { page, panel } = ui;
    const input = page.locator('.quick-input-widget input:visible');
    const press = async (title, name) => {
      await listed(title).hover();
      await listed(title).getByRole('button', { name }).click();
    };
    await ui.startOver('The zebra is striped.');
    await ui.send('Animals');
    await panel.getByText('striped').waitFor();
    const drafts = draftFiles();
    await writeDraft();
    await ui.startOver();
    const isBoxEmpty = async () =>
      (await messageBox().inputValue()) === '' && (await panel.locator('.chip').count()) === 0;
    await until(isBoxEmpty);
    const stored = storedLogs().length;

    await ui.command('Greenlight: History');
    await listed('Animals').waitFor();
    await input.fill('ZEBRA');
    await listed('zebra is striped').waitFor();
    await press('Animals', 'Rename');
    await page.getByText('Rename the conversation').waitFor();
    await input.fill('Savanna');
    await input.press('Enter');
    await listed('Savanna').click();
    await panel.getByText('striped').waitFor();
    await hasWholeDraft();
    assert.equal(draftFiles().length, drafts.length + 1);

    await ui.command('Greenlight: History');
    await press('Savanna', 'Delete');
    await ui.button('Delete', page.locator('.monaco-dialog-box')).click();
    await panel.getByText('striped').waitFor({ state: 'detached' });
    // The list comes back once the conversation is gone.
    await listed('Shared one').waitFor();
    assert.deepEqual([await listed('Savanna').count(), storedLogs().length], [0, stored - 1]);
    assert.deepEqual([await isBoxEmpty(), draftFiles()], [true, drafts]);
    await ui.dismissList();
  });

  it('opens 5,000 rows with a page of them, and shows more on request', async () => {
    const { panel } = ui;
    await ui.startOver([call('read_file', { path: pathOf('test/cart.test.js') })], 'Read.');
    await ui.send('A long one');
    await panel.locator('.cost').waitFor();
    await ui.startOver();
    const path = logWith('A long one');
    writeFileSync(path, withCopiesOfItsTurn(readFileSync(path, 'utf8'), 1_250));

    await ui.command('Greenlight: History');
    await listed('A long one').click();
    await ui.button('Show earlier (4900 rows)').waitFor();
    assert.equal(await panel.locator('.rows > *').count(), 100);
    await ui.button('Show earlier (4900 rows)').press('Enter');
    await ui.button('Show earlier (4800 rows)').waitFor();
    assert.equal(await panel.locator('.rows > :nth-child(101):focus').count(), 1);
    ui.api.respond = (request) => (asksForSummary(request) ? 'Summary.' : 'Still here.');
    await ui.send('More');
    await panel.getByText('Still here.').waitFor();
    await until(async () => (await panel.locator('.rows > *').count()) < 110);
  });

  it("offers the endpoint's models where one is retired, and asks for a price that it does not know", async () => {
    const { page, panel, api } = ui;
    await ui.startOver(failure(404, 'not_found_error', 'model: claude-opus-5-6'), 'From another.');
    await ui.send('Hello');
    await ui.button('Choose a model').click();
    await listed('Listed opus-5-6').waitFor();
    await page.locator('.quick-input-widget input:visible').fill('demo');
    await listed('Use the id as typed').waitFor();
    await page.keyboard.press('Enter');
    await ui.pick('high', 'high');
    await ui.button('Model: scripted-demo · high').waitFor();
    await ui.button('Retry').click();
    await panel.locator('.cost').getByText('cost unknown').waitFor();
    assert.deepEqual(
      [api.requests[1].model, api.requests[1].output_config],
      ['scripted-demo', { effort: 'high' }],
    );

    await ui.button('Set price').click();
    await page.getByPlaceholder('4 / 20').fill('1 / 5');
    await page.keyboard.press('Enter');
    await ui.button('Set price').waitFor({ state: 'detached' });
  });
});
