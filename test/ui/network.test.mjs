import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, MADE_UP_KEY } from '../stand-in/server.mjs';
import { GATEWAY_HOST, HAS_GATEWAY_HOST, startCompanyNetwork } from '../support/company-network.mjs';
import { sharedWindow } from '../support/shared-window.mjs';

(HAS_GATEWAY_HOST ? describe : describe.skip)("the editor in a company's network", () => {
  const [env, settings] = [{ ANTHROPIC_API_KEY: MADE_UP_KEY }, {}];
  let network;
  before(async () => {
    network = await startCompanyNetwork(() => ui.api.url);
    // Together, these two make a system store of the test's own.
    [env.SSL_CERT_FILE, settings['http.systemCertificatesNode']] = [network.cert, true];
    Object.assign(settings, { 'greenlight.baseUrl': network.url, 'http.proxy': network.proxyUrl });
  });
  const ui = sharedWindow({ env, settings });
  after(() => network.close());

  it("checks the connection through http.proxy with the system's root certificates, and goes round it for http.noProxy", async () => {
    await ui.importKey();
    ui.api.script([call('ping', {})], 'OK', 'Direct.');
    await ui.command('Greenlight: Check Connection');
    await ui.page.locator('.notifications-toasts').getByText('The connection works').waitFor();
    assert.ok(network.takeTunnels() > 0);

    const path = join(ui.profile.userData, 'User', 'settings.json');
    writeFileSync(
      path,
      JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), 'http.noProxy': [GATEWAY_HOST] }),
    );
    await ui.reload();
    await ui.send('Hello');
    await ui.panel.getByText('Direct.').waitFor();
    assert.equal(network.takeTunnels(), 0);
  });
});
