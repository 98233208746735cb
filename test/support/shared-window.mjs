import assert from 'node:assert/strict';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project.mjs';
import { StandIn } from '../stand-in/server.mjs';
import { openWindow } from './window.mjs';

/** They spare the cores what no test looks at. */
const FRUGAL = {
  'workbench.reduceMotion': 'on',
  'editor.cursorBlinking': 'solid',
  'editor.minimap.enabled': false,
  'typescript.tsserver.useSyntaxServer': 'never',
};

/** One editor for all the tests of a `describe`, since one takes seconds to start. */
export function sharedWindow({ settings, ...options } = {}) {
  const ui = {
    async importKey() {
      await ui.openPanel();
      await ui.button('Import ANTHROPIC_API_KEY').click();
      await ui.panel.getByRole('heading', { name: 'Greenlight', exact: true }).waitFor();
    },
    /** Starts a new conversation with this script. */
    async startOver(...steps) {
      const welcome = ui.panel.getByRole('heading', { name: 'Greenlight', exact: true });
      // From an empty one, nothing would show when the switch is done, and it could wipe what the test types.
      if (!(await welcome.isVisible())) await ui.command('Greenlight: New Conversation');
      await welcome.waitFor();
      ui.api.requests = [];
      ui.api.script(...steps);
    },
  };

  before(async () => {
    ui.api = await new StandIn().start();
    Object.assign(
      ui,
      await openWindow({
        ...options,
        settings: { ...FRUGAL, 'greenlight.baseUrl': ui.api.url, ...settings },
      }),
    );
    await ui.page.emulateMedia({ reducedMotion: 'reduce' });
  });
  afterEach(async function () {
    const { state, title } = this.currentTest;
    if (state === 'failed' && !ui.page.isClosed())
      await ui.page.screenshot({
        path: join(ROOT, 'screenshots', `failed ${title.replace(/\W+/g, ' ')}.png`),
      });
  });
  after(async () => {
    await Promise.all([ui.close?.(), ui.api.close()]);
    assert.deepEqual(ui.api.rejections, []);
  });
  return ui;
}
