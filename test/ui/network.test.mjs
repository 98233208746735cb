import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, MADE_UP_KEY } from '../stand-in/server.mjs';
import { GATEWAY_HOST, HAS_GATEWAY_HOST, startCompanyNetwork } from '../support/company-network.mjs';
import { sharedWindow } from './shared-window.mjs';

(HAS_GATEWAY_HOST ? describe : describe.skip)("the editor in a company's network", () => {
  const [env, settings] = [{ ANTHROPIC_API_KEY: MADE_UP_KEY }, {}];
  let network;
  before(async () => {
    network = await startCompanyNetwork(() => ui.api.url);
    env.NODE_EXTRA_CA_CERTS = network.cert;
    Object.assign(settings, { 'greenlight.baseUrl': network.url, 'http.proxy': network.proxyUrl });
  });
  const ui = sharedWindow({ env, settings });
  after(() => network.close());

  it('checks the connection through http.proxy and its root certificate, and goes round it for http.noProxy', async () => {
    await ui.importKey();
    ui.api.script([call('ping', {})], 'OK', 'Direct.');
    await ui.command('Greenlight: Check Connection');
    await ui.page.locator('.notifications-toasts').getByText('The connection works').waitFor();
    assert.ok(network.takeTunnels() > 0);

    const path = join(ui.profile.userData, 'User', 'settings.json');
    const more = { 'http.noProxy': [GATEWAY_HOST], 'greenlight.model': 'claude-sonnet-5-6' };
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...more }));
    await ui.button('Model: sonnet-5-6').waitFor();
    await ui.send('Hello');
    await ui.panel.getByText('Direct.').waitFor();
    assert.equal(network.takeTunnels(), 0);
  });
});
