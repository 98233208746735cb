import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { imageSize } from 'image-size';
import { call, MADE_UP_KEY, resultsIn, text } from '../stand-in/server.mjs';
import { cited, failed, fetched, search } from '../stand-in/web.mjs';
import { pasteImage } from '../support/clipboard.mjs';
import { lastText, wordsIn } from '../support/requests.mjs';
import { until, writeFiles } from '../support/scratch.mjs';
import { sharedWindow } from '../support/shared-window.mjs';

function addSecondRoot(profile) {
  writeFiles(profile.folder, {
    'back end/AGENTS.md': 'Prices are in cents.',
    'back end/src/cart.js': '// The other cart\n',
    'back end/my docs/认证 notes.md': 'one\nTokens last a day.\n',
    'back end/.env': 'PRIVATE=1',
    'back end/.env.local': 'TOKEN=made-up-9f8e7d6c5b4a',
    'back end/long.txt': 'line\n'.repeat(3_000),
    'back end/lib/index.js': 'LIBRARY\n',
    'back end/.claude/commands/audit.md': 'Audit by @lib/index.js and @shop/README.md',
    'both.code-workspace': JSON.stringify({ folders: [{ path: 'shop' }, { path: 'back end' }] }),
  });
  profile.workspaceFile = join(profile.folder, 'both.code-workspace');
}

describe('asking with what the editor knows, in a workspace with two roots', () => {
  const ui = sharedWindow({
    env: { ANTHROPIC_API_KEY: MADE_UP_KEY },
    settings: { 'diffEditor.useInlineViewWhenSpaceIsLimited': false, 'greenlight.web': true },
    prepare: addSecondRoot,
  });
  const inShop = (name) => join(ui.profile.workspace, name);
  const box = () => ui.panel.getByRole('textbox', { name: 'Message' });
  const option = (name) => ui.panel.getByRole('option', { name });
  const draftIs = (text) => until(async () => (await box().inputValue()) === text);
  const sent = async (index = 0) => {
    const request = await until(() => ui.api.requests[index]);
    await ui.button('Stop').waitFor({ state: 'hidden' });
    return request;
  };
  /** Not by a command: closing the palette gives the focus back to the panel, which takes it a moment later. */
  const focusEditor = () => ui.page.locator('.editor-instance .view-line').first().click();
  const chipsAre = async (names, within = ui.panel.locator('.composer')) => {
    const shown = () => within.locator('.chip').allTextContents();
    // It has this icon until the host has answered.
    const isSettled = async () => (await within.locator('.chip .codicon-search').count()) === 0;
    await until(async () => (await isSettled()) && isDeepStrictEqual(await shown(), names), 10_000).catch(
      async () => assert.deepEqual(await shown(), names),
    );
  };
  /** The titles of what came with the last message, by their last part. */
  const attachedTo = ({ messages }) =>
    messages.at(-1).content.flatMap(({ type, text }) => {
      if (type === 'image') return type;
      const [, title] = /^\[(?!Today|Project|Skills|Fix the)([^\]\n]*)\]/.exec(text) ?? [];
      return title?.replace(/.*[\\/]/, '') ?? [];
    });
  before(() => ui.importKey());

  it('shows each web search and page as a row, with links to what was found and cited', async () => {
    const [docs, title] = ['https://docs.example/rates', '<b>Rates</b> for [parcels](command:x)'];
    await ui.startOver([
      ...search('parcel rates', {
        [docs]: title,
        'https://post.example/': 'The post',
        'command:x': 'No link',
      }),
      ...fetched(docs, 'It is $4.95.'),
      ...failed('web_fetch', { url: 'https://gone.example/' }, 'url_not_accessible'),
      text('A parcel costs **'),
      cited('$4.95', docs, title),
      text('** today.'),
    ]);
    await ui.send('What does a parcel cost?');
    await sent();
    await ui.panel.locator('.markdown').getByText('A parcel costs $4.95 today.').waitFor();
    await ui.panel.locator('.web summary').first().click();
    await ui.panel.getByRole('link', { name: 'The post' }).waitFor();
    const links = await ui.panel.locator('.sources a').evaluateAll((all) => all.map((a) => [a.href, a.text]));
    assert.deepEqual(links, [
      [docs, title],
      ['https://post.example/', 'The post'],
      [docs, title],
    ]);
    assert.deepEqual(await ui.panel.locator('.web .outcome').allTextContents(), [
      '3 results',
      'Read',
      'Failed: url not accessible',
    ]);
  });

  it('completes mentions by keyboard, from either root, and shows what went with the message', async () => {
    await ui.startOver('Seen.');
    const { keyboard } = ui.page;
    await box().pressSequentially('Compare @cart.js');
    await option('cart.js back end/src').waitFor();
    await keyboard.press('ArrowDown');
    await keyboard.press('Enter');
    await draftIs('Compare @"back end/src/cart.js" ');
    // Tab comes before the list does.
    await keyboard.type('with @shpg');
    await keyboard.press('Tab');
    await keyboard.type('and ');
    await draftIs('Compare @"back end/src/cart.js" with @shop/src/shipping.js and ');
    await keyboard.type('@"back end/.env", not @c');
    await option('changes').waitFor();
    await keyboard.press('Escape');
    await keyboard.press('Enter');

    const words = wordsIn(await sent());
    assert.match(words, /Prices are in cents\.[^]*1\t\/\/ The other cart[^]*1\tconst FLAT_RATE[^]*, not @c$/);
    assert.doesNotMatch(words, /PRIVATE/);
    assert.deepEqual(await ui.panel.locator('.user .chip').allTextContents(), [
      'cart.js',
      'shipping.js',
      '.env',
    ]);
    await ui.panel.getByText(/Not sent: .*may hold secrets/).waitFor();
    await ui.panel.getByText(/Instructions from back end.AGENTS\.md/).waitFor();
  });

  it('links a citation only if it exists, with a preview', async () => {
    await ui.startOver(
      'See `shop/src/shipping.js:7`, not shop/src/shipping.js:70 or `src/tax.js:1`, in library/postgres:16. Also back end/my docs/认证 notes.md:2 and src/cart.js:1.',
    );
    await ui.send('Where?');
    const reply = ui.panel.locator('.markdown');
    await until(async () => (await reply.locator('a, .not-found').count()) === 5);
    assert.deepEqual(await reply.getByRole('link').allTextContents(), [
      'shop/src/shipping.js:7',
      'back end/my docs/认证 notes.md:2',
      'src/cart.js:1',
    ]);
    assert.deepEqual(
      (await reply.locator('.not-found').allTextContents()).map((text) => text.replace(/\s+/g, ' ')),
      ['shop/src/shipping.js:70 not found', 'src/tax.js:1 not found'],
    );
    await reply.getByRole('link').nth(1).hover();
    assert.match(
      await ui.panel.getByRole('tooltip').locator('.cited').textContent(),
      /^2Tokens last a day\.$/,
    );
    await box().hover();
    await reply.getByRole('link').nth(2).click();
    const other = join(ui.profile.folder, 'back end', 'src', 'cart.js');
    await ui.pick('back end', other);
    await ui.page.locator('.view-lines').getByText('other').waitFor();
  });

  it('sends the selection, unless its chip is removed', async () => {
    await ui.startOver('One.', 'Two.', 'Three.', 'Four.');
    await ui.openFile(inShop('src/shipping.js'));
    const { keyboard } = ui.page;
    await ui.button('Remove shipping.js').waitFor();
    for (const key of ['ArrowDown', 'Shift+ArrowDown']) await keyboard.press(key);
    await ui.button('Remove shipping.js:2').waitFor();
    await ui.send('What is this?');
    assert.match(
      wordsIn(await sent()),
      /\[Selected in the editor: .*shipping\.js:2\]\n2\tconst FREE_FROM = 5000;\nWhat is this\?$/,
    );

    await focusEditor();
    await keyboard.press('ControlOrMeta+A');
    await ui.button('Remove shipping.js:1-8').click();
    await ui.send('And in general?');
    assert.deepEqual(
      (await sent(1)).messages.at(-1).content.map(({ text }) => text),
      ['And in general?'],
    );

    await focusEditor();
    for (const key of ['ControlOrMeta+Home', 'ArrowDown', 'Shift+ArrowDown']) await keyboard.press(key);
    await chipsAre(['shipping.js:2']);
    await ui.send('Rewrite this');
    assert.deepEqual(attachedTo(await sent(2)), ['shipping.js:2']);

    await focusEditor();
    await keyboard.press('ControlOrMeta+A');
    await ui.button('Remove shipping.js:1-8').click();
    await ui.send('/new what is a closure?');
    const closure = await sent(3);
    assert.deepEqual([closure.messages.length, lastText(closure)], [1, 'what is a closure?']);
    assert.doesNotMatch(wordsIn(closure), /shipping|FLAT_RATE/);
    await chipsAre([]);
  });

  it('says what it leaves out of a long selection, and of several', async () => {
    await ui.openFile(join(ui.profile.folder, 'back end', 'long.txt'));
    const { keyboard } = ui.page;
    await keyboard.press('ControlOrMeta+A');
    await ui.panel.getByText('Only the first 1000 lines of the selection can be sent.').waitFor();
    for (const key of ['ArrowLeft', 'ControlOrMeta+D', 'ControlOrMeta+D']) await keyboard.press(key);
    await ui.panel.getByText('Only this one of 2 selections can be sent.').waitFor();
    await ui.command('View: Close Editor');
  });

  it('takes a mention from the menus, from a symbol and from a drop', async () => {
    await ui.startOver();
    const menuItem = () => ui.page.getByRole('menuitem', { name: 'Ask about this' });
    const choose = async () => {
      await menuItem().hover();
      await ui.page.keyboard.press('Enter');
    };
    await ui.page.locator('.view-lines').getByText('FLAT_RATE').first().click({ button: 'right' });
    await choose();
    await draftIs('@shop/src/shipping.js:1-8 ');
    await ui.command('View: Show Explorer');
    await ui.page.getByRole('treeitem', { name: 'my docs' }).click({ button: 'right' });
    await choose();
    await draftIs('@shop/src/shipping.js:1-8 @"back end/my docs/" ');

    // The server may still be starting.
    await until(async () => {
      await box().fill('');
      await box().pressSequentially('@shippingF');
      return option('shippingFor')
        .first()
        .waitFor({ timeout: 3_000 })
        .then(
          () => true,
          () => false,
        );
    }, 45_000);
    await option('shippingFor shop/src/shipping.js').click();
    assert.match(await box().inputValue(), /^shippingFor @shop\/src\/shipping\.js:\d-8 $/);

    await box().fill('');
    await ui.page.locator('.tabs-container .tab.active').hover();
    await ui.page.mouse.down();
    await ui.page.keyboard.down('Shift');
    const { x, y } = await box().boundingBox();
    await ui.page.mouse.move(x + 40, y + 5, { steps: 12 });
    await ui.page.mouse.move(x + 50, y + 8, { steps: 3 });
    await ui.page.mouse.up();
    await ui.page.keyboard.up('Shift');
    await draftIs('@shop/src/shipping.js ');
    await box().fill('');
    await ui.command('View: Close All Editors');
  });

  it('sends of pasted code only what shows as a chip, also when it is edited and sent again', async () => {
    await ui.startOver('One.', 'Two.', 'Three.');
    await ui.page.evaluate(
      (code) => navigator.clipboard.writeText(code),
      "import x from '@lib/index.js';\n@test\n@Override\nclass A {} // @src/shiping.js, @README.md\n",
    );
    await box().press('ControlOrMeta+V');
    await chipsAre(['index.js', 'test', 'README.md']);
    await ui.panel.getByText('Not found: @src/shiping.js').waitFor();
    for (const name of ['index.js', 'test']) await ui.button(`Remove ${name}`).click();
    await box().press('Enter');
    assert.deepEqual(attachedTo(await sent()), ['README.md']);

    await ui.panel.locator('.user').hover();
    await ui.button('Edit this message').click();
    const [editor, wording] = [
      ui.panel.locator('.editing'),
      ui.panel.getByRole('textbox', { name: 'New wording' }),
    ];
    await chipsAre(['README.md'], editor);
    await wording.fill(`${await wording.inputValue()} and @shop/package.json?`);
    await ui.button('Remove README.md').click();
    await chipsAre(['package.json'], editor);
    await ui.button('Rewind and resend').click();
    assert.deepEqual(attachedTo(await sent(1)), ['package.json']);

    // In one tick, so that the host cannot have answered.
    const shown = await box().evaluate((it) => {
      const { Event, KeyboardEvent } = it.ownerDocument.defaultView;
      it.value = '/audit @shop/src/cart.js now';
      it.dispatchEvent(new Event('input'));
      const chips = [...it.parentElement.querySelectorAll('.chip')].map((chip) => chip.textContent);
      it.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
      return chips;
    });
    assert.deepEqual(shown, ['/audit', 'cart.js']);
    assert.deepEqual(attachedTo(await sent(2)), ['audit.md', 'cart.js']);
  });

  it("shows a prompt file's mentions as chips, and gives a queued message back with the chips that it had", async () => {
    let release;
    await ui.startOver(
      { content: [text('Wait.')], hold: new Promise((resolve) => (release = resolve)) },
      'Audited.',
    );
    await ui.send('First');
    await ui.panel.getByText('Wait.').waitFor();
    await box().fill('/audit all ');
    await pasteImage(ui.page, box());
    await chipsAre(['/audit', 'index.js', 'README.md', 'image.png']);
    await ui.button('Remove index.js').click();
    await box().press('Enter');
    await chipsAre([]);
    await ui.button('Take back').click();
    await chipsAre(['/audit', 'README.md', 'image.png']);
    await box().press('Enter');
    await ui.button('Take back').waitFor();
    release();
    assert.deepEqual(attachedTo(await sent(1)), ['image.png', 'image', 'audit.md', 'README.md']);
  });

  it('sends the selection, an image and a mention with /fix', async () => {
    await ui.startOver({ content: [text('Looking.')], fault: 'hang' });
    await ui.panel.getByRole('combobox', { name: 'Mode' }).selectOption('edit');
    await ui.openFile(inShop('src/shipping.js'));
    for (const key of ['ControlOrMeta+Home', 'Shift+ArrowDown']) await ui.page.keyboard.press(key);
    await box().fill('/fix as in @shop/README.md ');
    await pasteImage(ui.page, box());
    await chipsAre(['shipping.js:1', 'README.md', 'image.png']);
    await box().press('Enter');
    await ui.panel.getByText('Looking.').waitFor();
    await ui.button('Stop').click();
    assert.deepEqual(attachedTo(await sent()), ['image.png', 'image', 'shipping.js:1', 'README.md']);
    await ui.command('View: Close All Editors');
    await chipsAre([]);
  });

  it('sends a pasted image, scaled to what the API takes', async () => {
    await ui.startOver('A wide strip.');
    await box().fill('What is this?');
    await pasteImage(ui.page, box(), 9_000);
    // At once, while it is still being scaled.
    await box().press('Enter');
    const { source } = (await sent()).messages[0].content.find(({ type }) => type === 'image');
    assert.deepEqual(imageSize(Buffer.from(source.data, 'base64')), {
      width: 2_000,
      height: 20,
      type: 'png',
    });
    await until(() => ui.panel.locator('.user .chip img').evaluate((image) => image.naturalWidth === 2_000));
    assert.equal(await ui.button('Remove image.png').count(), 0);
  });

  it("nests a sub-agent's calls under its card, and carries out a plan", async () => {
    const path = inShop('src/shipping.js');
    await ui.startOver(
      [call('delegate', { task: 'Find the flat rate' })],
      [call('read_file', { path })],
      'It is **495**.',
      '## Plan\n\n1. Raise `FLAT_RATE`.',
      [call('edit_file', { path, old_text: '495', new_text: '595' })],
      'Raised.',
    );
    const mode = ui.panel.getByRole('combobox', { name: 'Mode' });
    await mode.selectOption('read');
    await ui.send('Raise the flat rate');
    await ui.button('Carry out the plan').waitFor();
    await ui.panel.getByText('Find the flat rate').click();
    await ui.panel.locator('.call .call summary', { hasText: 'shipping.js' }).waitFor();

    await box().fill('Only that.');
    await ui.button('With Auto-edit').click();
    await ui.panel.getByText('Raised.').waitFor();
    assert.equal(lastText(ui.api.requests[4]), 'Carry out the plan. Only that.');
    assert.deepEqual([await mode.inputValue(), resultsIn(ui.api.requests[5])[0].isError], ['edit', false]);
    assert.match(readFileSync(path, 'utf8'), /= 595/);
  });

  it('sends a selection in the old side of a diff, as that', async () => {
    await ui.startOver('It was less.');
    await ui.panel.locator('.tray-row .name', { hasText: 'shipping.js' }).click();
    await ui.page.locator('.monaco-diff-editor .original .view-lines').getByText('495').dblclick();
    await box().click();
    await chipsAre(['shipping.js (other version):1']);
    await ui.send('What was this?');
    assert.match(
      wordsIn(await sent()),
      /in another version than the file has now: .*shipping\.js:1\]\n1\t495\n/,
    );
  });

  it("attaches the terminal's last command and its output, or says why not", async () => {
    await ui.startOver('It exits.');
    await box().fill('Why, @terminal ');
    await ui.panel.getByText('Will not be sent: No terminal is open.').waitFor();
    writeFiles(ui.profile.workspace, {
      'fail.cjs': "console.log('\\x1b[31mBad\\x1b[0m made-up-9f8e7d6c5b4a');\nprocess.exitCode = 3;",
    });
    await ui.command('Terminal: Create New Terminal (In Active Workspace)');
    // Shell integration puts this mark beside the prompt.
    await ui.page.locator('.terminal-command-decoration').first().waitFor();
    await ui.page.keyboard.type('node fail.cjs\n');
    await ui.page.locator('.terminal-command-decoration.error').first().waitFor();
    // An empty line is no command.
    await ui.page.keyboard.press('Enter');
    await ui.page.locator('.terminal-command-decoration').nth(2).waitFor();
    await box().click();
    await ui.panel.getByText(/^Terminal: node fail\.cjs \(exit [13]\)$/).waitFor();
    await ui.button('Send').click();
    assert.match(
      wordsIn(await sent()),
      /terminal\]\n\[in .*shop\]\n\$ node fail\.cjs\nBad \[secret hidden by Greenlight\]\n\[exit [13]\]\nWhy/,
    );
    // A shell that is killed writes its history while the profile is being removed.
    await ui.page.locator('.terminal-wrapper.active').click();
    await ui.page.keyboard.type('exit 0\n');
    await ui.page.locator('.terminal-wrapper').waitFor({ state: 'detached' });
  });

  it('has no chip once every editor is closed, a diff of all changes too', async () => {
    await ui.button('Show all changes').click();
    await ui.page.locator('.multiDiffEntry .modified .view-lines').first().click();
    await chipsAre(['shipping.js']);
    await ui.command('View: Close All Editors');
    await chipsAre([]);
  });
});
