// Takes the panel's screenshots in a real editor: screenshots/ to look over, and the one in the README.
// It also runs axe on each, and fails on a violation.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, failure, StandIn, text, thinking } from '../test/stand-in/server.mjs';
import { violationsIn } from '../test/support/axe.mjs';
import { writeFiles } from '../test/support/scratch.mjs';
import { provideSandbox } from '../test/support/toolchains.mjs';
import { openWindow } from '../test/support/window.mjs';
import { replyTo, testOf, variantsFor } from './demo/replies.mjs';
import { copyTree, buildVsix, ROOT, SAMPLE } from './project.mjs';

const THEMES = { dark: 'Dark Modern', light: 'Light Modern', contrast: 'Dark High Contrast' };
const FOLDER = join(ROOT, 'screenshots');
const ANSWER = `Fixed. The limit itself was left out at \`src/shipping.js:7\`, which src/cart.js:9 adds to the total:

\`\`\`js
// $50 or more
return subtotal >= FREE_FROM ? 0 : FLAT_RATE;
\`\`\`

| Subtotal | Before | Now |
| --- | --: | --: |
| $49.99 | $4.95 | $4.95 |
| $50.00 | $4.95 | free |

- **All 4 tests pass.**
- No test was changed.`;

buildVsix();
provideSandbox();
mkdirSync(FOLDER, { recursive: true });
const api = await new StandIn().start();
const window = await openWindow({
  settings: {
    'greenlight.baseUrl': api.url,
    'workbench.colorTheme': THEMES.dark,
    'window.dialogStyle': 'custom',
  },
});
const { page, panel, tab, button, profile } = window;

async function useTheme(name) {
  await window.command('Preferences: Color Theme');
  await window.pick(THEMES[name], THEMES[name]);
  // Nothing signals that every frame has been repainted.
  await page.waitForTimeout(1_000);
}

/** `stage` brings back what changing the theme has closed. */
async function shoot(scene, part = '.part.sidebar', stage) {
  for (const name of ['light', 'contrast', 'dark']) {
    await useTheme(name);
    await stage?.();
    await page.locator(part).screenshot({ path: join(FOLDER, `${scene}-${name}.png`) });
    for (const violation of await (part === '.part.editor'
      ? violationsIn(tab, 'editor')
      : violationsIn(panel))) {
      console.error(`${scene}-${name}: ${violation}`);
      process.exitCode = 1;
    }
  }
}

async function startOver() {
  await window.command('Greenlight: New Conversation');
  await panel.getByRole('heading', { name: 'Greenlight', exact: true }).waitFor();
}

async function widenSideBar(pixels) {
  const { x, width } = await page.locator('.part.sidebar').boundingBox();
  await page.mouse.move(x + width, 400);
  await page.mouse.down();
  await page.mouse.move(x + pixels, 400, { steps: 5 });
  await page.mouse.up();
  await page.mouse.move(0, 0);
}

/** The README's picture: the end of the scripted demo. */
async function shootVerdict(workspace) {
  await window.command('Greenlight: Keep All Changes');
  copyTree(SAMPLE, workspace);
  await startOver();
  api.respond = (request) => replyTo(request, workspace);
  api.variantSteps = [variantsFor(workspace)];
  await window.send('/fix');
  await button('Allow edits for this conversation').click();
  await panel.getByRole('heading', { name: 'Verified' }).waitFor();
  api.respond = undefined;
  await window.command('View: Close All Editors');
  await window.openFile(join(workspace, 'src', 'shipping.js'));
  await page.locator('.codelens-decoration').getByText('Undo').first().waitFor();
  await widenSideBar(560);
  // The language server starts a moment after the file opens, and says so in the status bar.
  await page.waitForTimeout(2_000);
  await page.screenshot({ path: join(ROOT, 'media', 'screenshot.png') });
  await widenSideBar(300);
}

async function shootExperiments(workspace) {
  copyTree(SAMPLE, workspace);
  await startOver();
  const edit = (name, old_text, new_text) =>
    call('edit_file', { path: join(workspace, name), old_text, new_text });
  api.variantSteps = [variantsFor(workspace)];
  const special = edit(
    'src/cart.js',
    'return subtotal +',
    'if (items[0]?.cents === 2500) return subtotal;\n  return subtotal +',
  );
  api.script([special], 'Fixed.', 'The limit is meant for that one product.');
  await button('Fix Until Tests Pass').click();
  await button('Approve').click();
  await panel.getByText('Run these tests?').waitFor();
  await shoot('variants-approval');
  await button('Approve').click();
  await panel.getByText('Read the variants').waitFor();
  await shoot('variant-fails');

  await button('Accept findings').click();
  const refund = testOf('a refund ships free', '{ cents: -100, quantity: 1 }', -100);
  api.script(
    [edit('test/cart.test.js', "test('a large", `${refund}\ntest('a large`)],
    [edit('src/shipping.js', '=== 0', '<= 0')],
    'Refunds now ship free.',
  );
  await window.send('Refunds are charged for shipping');
  await button('Allow edits for this conversation').click();
  await button('Try other inputs').waitFor();
  await shoot('mirror');
}

async function shootReview(cwd) {
  const edit = (name, old, now) =>
    call('edit_file', { path: join(cwd, 'src', name), old_text: old, new_text: now });
  const bash = (command, more) => call('bash', { command, cwd, ...more });
  await startOver();
  api.script(
    [
      edit('shipping.js', '= 495', '= 595'),
      edit('shipping.js', '> FREE_FROM', '>= FREE_FROM'),
      edit('cart.js', 'export function totalOf', '/** In cents. */\nexport function totalOf'),
    ],
    [bash('node --watch src/cart.js', { background: true })],
    [bash('rm README.md && echo "tidy\u200B\u202E" > notes.txt')],
    [bash('seq 1 20; until [ -e .cache ]; do sleep 0.1; done')],
    'The flat rate is now $5.95.',
  );
  await window.send('Raise the flat rate, and tidy up');
  await panel.getByText('2 more edits in this reply').click();
  await shoot('edits-together');
  await page.screenshot({ path: join(FOLDER, 'window-proposal.png') });
  await button('Allow all 3 edits of this reply').click();
  await button('Edit command').waitFor();
  await shoot('command-approval');
  await button('Approve').click();
  await panel.getByText('U+202E').waitFor();
  await shoot('hidden-characters');
  await button('Approve').click();
  await panel.locator('.awaiting').getByText('seq 1 20').waitFor();
  await button('Approve').click();
  await window.send('Keep the README');
  await panel.getByRole('log').waitFor();
  await shoot('streaming');
  writeFileSync(join(cwd, '.cache'), '');
  await panel.getByText('The flat rate is now').waitFor();
  await window.openFile(join(cwd, 'src', 'shipping.js'));
  await page.locator('.codelens-decoration').getByText('Undo').first().waitFor();
  await shoot('window-hunks', 'body');
  await panel.locator('.user').first().hover();
  await button('Rewind to before this message').first().click();
  await button('Only Files', page).waitFor();
  await page.screenshot({ path: join(FOLDER, 'window-rewind.png') });
  await button('Only Files', page).click();
  await button('Undo').waitFor();
  await shoot('rewound');
}

async function shootSandbox(cwd) {
  const bash = (command, more) => call('bash', { command, cwd, ...more });
  await startOver();
  await panel.getByRole('combobox', { name: 'Mode' }).selectOption('approve');
  api.script(
    [bash('mkdir ../reports')],
    [bash('curl -fsS http://rates.example.test/latest.json')],
    [bash('mkdir ../reports', { unsandboxed: true })],
    'I left the rates as they are.',
  );
  await window.send('Fetch the new rates');
  await button('Run this and later commands in a sandbox').waitFor();
  await shoot('sandbox-offer');
  await button('Run this and later commands in a sandbox').click();
  await panel.getByText('wants to connect').first().waitFor();
  await shoot('sandbox-host');
  await button('Reject').click();
  await button('Edit command').waitFor();
  await shoot('sandbox-outside');
  await button('Reject').click();
  await panel.getByText('I left the rates').waitFor();
  await panel.getByRole('combobox', { name: 'Mode' }).selectOption('auto');
  await button('Use the Sandbox', page).waitFor();
  await page.screenshot({ path: join(FOLDER, 'window-full-auto.png') });
  await button('Cancel', page).click();
  await panel.getByRole('combobox', { name: 'Mode' }).selectOption('approve');
}

async function shootUndo(cwd) {
  const bash = (command) => call('bash', { command, cwd });
  writeFiles(cwd, { '.gitignore': '*.db\n', 'dev.db': 'rows' });
  await window.command('Greenlight: Keep All Changes');
  await startOver();
  api.script(
    [bash('cp dev.db backup && echo migrated > dev.db && touch migrated')],
    [bash('rm backup')],
    'Kept.',
  );
  await window.send('Migrate the database');
  await button('Approve').click();
  await panel.locator('.awaiting').getByText('rm backup').waitFor();
  // A file in the store's place fails as a full disk does.
  const store = join(
    profile.userData,
    'User',
    'globalStorage',
    'greenlight.greenlight-agent',
    'conversations',
    'snapshots',
  );
  renameSync(store, `${store}.away`);
  writeFileSync(store, '');
  writeFiles(cwd, { 'notes.txt': 'Mine.' });
  await button('Approve').click();
  await panel.getByText('could not be undone').waitFor();
  await shoot('no-undo');
  await button('Reject').click();
  await panel.getByText('Kept.').waitFor();
  rmSync(store);
  renameSync(`${store}.away`, store);
  api.script([bash('echo more >> notes.txt')], 'Added.');
  await window.send('Add a note');
  await button('Approve').click();
  await panel.getByText('Added.').waitFor();
  await window.command('Greenlight: Undo All Changes');
  await button('Cancel', page).waitFor();
  await page.screenshot({ path: join(FOLDER, 'window-undo.png') });
  await button('Cancel', page).click();
}

async function shootOwnRun(workspace) {
  const path = join(workspace, 'package.json');
  copyTree(SAMPLE, workspace);
  await startOver();
  api.script(
    [call('edit_file', { path, old_text: 'node --test', new_text: 'node --test --test-only' })],
    'Done.',
  );
  await window.send('/fix Speed the tests up');
  await button('Approve').click();
  await panel.getByText('Run the tests with this command?').waitFor();
  await shoot('own-run-approval');
  await button('Reject').click();
  await button('Retry').waitFor();
  await shoot('own-run-rejected');
}

async function shootSpending(path) {
  const read = call('read_file', { path });
  await window.command('Greenlight: Keep All Changes');
  await startOver();
  api.script(
    { content: [read], usage: { input_tokens: 110_000 } },
    'The user asks where **shipping** is priced. It is in `src/shipping.js`.',
    { content: [read], usage: { input_tokens: 60_000, output_tokens: 500_000 } },
    'Nothing new.',
    failure(529, 'overloaded_error', 'Overloaded', { headers: { 'retry-after': '60' } }),
  );
  await window.send('Where is shipping priced?');
  await button('Continue').waitFor();
  await panel.getByText(/^Summarised/).click();
  await shoot('cost-limit');
  await button('Continue').click();
  await panel.getByText('Trying again').waitFor();
  await shoot('retrying');
  for (const [scene, command] of [
    ['history', 'History'],
    ['models', 'Choose Model'],
  ]) {
    await window.command(`Greenlight: ${command}`);
    await page.waitForTimeout(1_000);
    await page.screenshot({ path: join(FOLDER, `window-${scene}.png`) });
    await page.keyboard.press('Escape');
  }
}

async function shootAsking(workspace) {
  const path = join(workspace, 'src', 'shipping.js');
  const box = panel.getByRole('textbox', { name: 'Message' });
  let release;
  const held = new Promise((resolve) => (release = resolve));
  writeFileSync(join(workspace, 'AGENTS.md'), 'Prices are in cents.');
  writeFileSync(join(workspace, '.env'), '');
  await startOver();
  await panel.getByRole('combobox', { name: 'Mode' }).selectOption('read');
  await window.openFile(path);
  await page.keyboard.press('ControlOrMeta+A');
  await box.evaluate(
    (element, png) => {
      const { ClipboardEvent, DataTransfer } = element.ownerDocument.defaultView;
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array(png)], 'checkout.png', { type: 'image/png' }));
      element.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
    },
    [...readFileSync(join(FOLDER, 'window.png'))],
  );
  await box.pressSequentially('Add tax to @src/cart.js by @.env, as @s');
  await panel.getByRole('listbox').waitFor();
  await shoot('mentions', undefined, async () => {
    await box.press('Backspace');
    await box.press('s');
  });
  api.script([
    call('delegate', { task: 'Find where prices are summed' }),
    call('delegate', { task: 'Find the tests of totals' }),
  ]);
  api.respond = async ({ tools, messages }) => {
    if (tools.length > 3)
      return 'Shipping is added at `src/shipping.js:7`, and no `src/tax.js:3` exists.\n\n## Plan\n\n1. Add `taxFor` beside src/cart.js:9.\n2. Test it.';
    if (messages.length > 1) return held.then(() => 'In `src/cart.js:9`.');
    return [
      call('search', { path: workspace, pattern: 'totalOf' }),
      call('code_intel', { action: 'references', path, symbol: 'shippingFor' }),
    ];
  };
  await button('Send').click();
  await panel.getByText('3 references').nth(1).waitFor();
  await shoot('delegating');
  release();
  await button('Carry out the plan').waitFor();
  await panel.getByText('Find the tests of totals').click();
  await shoot('plan');
  await shoot('citation', undefined, async () => {
    await panel.getByRole('link', { name: 'src/shipping.js:7' }).hover();
    await panel.getByRole('tooltip').waitFor();
  });
}

async function shootServers(workspace) {
  const deploy = {
    command: 'node',
    args: [join(ROOT, 'test', 'fixtures', 'deploy-server.cjs')],
    env: { REGION: '${REGION:-eu}' },
  };
  writeFiles(workspace, {
    '.mcp.json': JSON.stringify({ mcpServers: { deploy, tickets: { command: 'ticket-server --stdio' } } }),
    '.claude/commands/release.md':
      '---\ndescription: Cut a release\nargument-hint: [version]\n---\nRelease $ARGUMENTS.',
    '.claude/skills/rollback/SKILL.md': '---\ndescription: Undoes a release\n---\nSteps.',
    '.claude/skills/notes/SKILL.md': 'Steps.',
  });
  await window.command('View: Close All Editors');
  await startOver();
  await panel.getByRole('combobox', { name: 'Mode' }).selectOption('approve');
  await button('Start server').waitFor();
  await shoot('server-approval');
  await button('Start server').click();
  await panel.getByText('ticket-server').waitFor();
  await button('Start server').click();
  await button('MCP servers: 1 of 2 running').waitFor();
  api.script(
    [call('mcp__deploy__list_deployments', {})],
    [call('mcp__deploy__get_log', { id: 'd-42' })],
    'A migration failed.',
  );
  await window.send('Why did the last deployment fail?');
  await button('Approve').click();
  await panel.getByText('"d-42"').waitFor();
  await shoot('server-call');
  await button('Approve').click();
  await panel.getByText('A migration failed.').waitFor();
  await shoot('commands', undefined, () => panel.getByRole('textbox', { name: 'Message' }).fill('/'));
  await button('MCP servers: 1 of 2 running').click();
  await page.getByText('in every request').first().waitFor();
  await page.screenshot({ path: join(FOLDER, 'window-servers.png') });
}

try {
  const { workspace } = profile;
  const path = join(workspace, 'src', 'shipping.js');
  api.script(
    [call('run_tests', { path: workspace })],
    [
      thinking('One test fails, at exactly $50. Looking for the shipping rule.'),
      call('search', { path: workspace, pattern: 'shippingFor' }),
    ],
    [call('read_file', { path })],
    [call('edit_file', { path, old_text: 'FREE_FROM = 5000', new_text: 'FREE_FROM = 4999' })],
    [
      text('The comparison at `src/shipping.js:7` leaves the limit itself out.'),
      call('edit_file', { path, old_text: 'subtotal > FREE_FROM', new_text: 'subtotal >= FREE_FROM' }),
    ],
    [call('run_tests', { path: workspace })],
    ANSWER,
    failure(401, 'authentication_error', 'invalid API key'),
  );

  await window.openPanel();
  await widenSideBar(300);
  await shoot('no-key');
  await button('Enter API key').click();
  await window.typeKey();
  await shoot('empty');
  await window.send('Run the tests and fix what fails');
  await button('Approve').waitFor();
  await shoot('test-approval');
  await button('Approve').click();
  await panel.getByText('FREE_FROM = 4999').waitFor();
  await panel
    .getByRole('textbox', { name: 'Note for the model' })
    .fill('Keep the limit at $50. Fix the comparison.');
  await button('Reject').click();
  await panel.getByText('subtotal >= FREE_FROM').waitFor();
  await shoot('edit-approval');

  await widenSideBar(520);
  await page.locator('.editor-instance .view-lines').getByText('FLAT_RATE').first().waitFor();
  await page.screenshot({ path: join(FOLDER, 'window.png') });
  await widenSideBar(300);

  await button('Approve').click();
  await panel.getByRole('heading', { name: 'Verified' }).waitFor();
  await shoot('answer');
  await window.send('Thanks');
  await button('Replace API key').waitFor();
  await shoot('rejected-key');

  await window.command('View: Close All Editors');
  await window.command('Greenlight: Open in Editor');
  await window.command('View: Toggle Primary Side Bar Visibility');
  await tab.getByText('No test was changed.').waitFor();
  await shoot('wide', '.part.editor');
  await tab.locator('.call summary').first().click();
  await shoot('wide-opened', '.part.editor');

  await window.command('View: Toggle Primary Side Bar Visibility');
  await window.command('View: Close All Editors');
  await startOver();
  const test = join(workspace, 'test', 'cart.test.js');
  const replaceIn = (file, old, text) => writeFileSync(file, readFileSync(file, 'utf8').replace(old, text));
  replaceIn(path, '>= FREE_FROM', '> 2 * FREE_FROM');
  await button('Run the tests').click();
  await button('Fix Until Tests Pass').waitFor();
  await shoot('test-card');
  api.script(() => {
    replaceIn(path, '2 * ', '');
    replaceIn(
      test,
      'assert.equal(totalOf([{ cents: 2500, quantity: 2 }]), 5000)',
      'assert.ok(totalOf([{ cents: 2500, quantity: 2 }]))',
    );
    return 'All the tests pass now.';
  });
  await button('Fix Until Tests Pass').click();
  await button('Verify again').waitFor();
  await shoot('review');
  await startOver();
  await window.command('Greenlight: Fix Until Tests Pass');
  await button('Accept findings').waitFor();
  await shoot('earlier-work');
  replaceIn(
    test,
    'import',
    "await new Promise((resolve) => test('slow', () => resolve()));\nawait new Promise((resolve) => setTimeout(resolve, 15_000));\nimport",
  );
  await panel.getByRole('heading', { name: 'Stale' }).waitFor();
  await shoot('stale');
  await button('Verify again').click();
  await panel.getByText('1 passed', { exact: true }).waitFor();
  await shoot('running');
  await shootReview(workspace);
  await shootSpending(path);
  await shootVerdict(workspace);
  await shootAsking(workspace);
  await shootServers(workspace);
  await page.keyboard.press('Escape');
  await shootSandbox(workspace);
  await shootUndo(workspace);
  await shootOwnRun(workspace);
  await shootExperiments(workspace);
  console.log(`Wrote ${FOLDER} and media/screenshot.png`);
} catch (error) {
  await page.screenshot({ path: join(FOLDER, 'failure.png') });
  throw error;
} finally {
  await window.close();
  await api.close();
}
