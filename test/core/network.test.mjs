import assert from 'node:assert/strict';
import { startCli } from '../support/cli.mjs';
import { GATEWAY_HOST, HAS_GATEWAY_HOST, startCompanyNetwork } from '../support/company-network.mjs';
import { afterTest } from '../support/scratch.mjs';

(HAS_GATEWAY_HOST ? describe : describe.skip)("headless in a company's network", () => {
  it('honours the proxy, its exceptions and a root certificate, and names a certificate that it does not trust', async () => {
    const { api, greenlight } = await startCli();
    const network = await startCompanyNetwork(() => api.url);
    afterTest(network.close);
    api.respond = 'Through.';
    const run = async (noProxy, NODE_EXTRA_CA_CERTS) => {
      const env = { ANTHROPIC_BASE_URL: network.url, NODE_EXTRA_CA_CERTS };
      for (const [name, value] of [
        ['HTTPS_PROXY', network.proxyUrl],
        ['NO_PROXY', noProxy],
      ])
        env[name] = env[name.toLowerCase()] = value;
      const { stdout, stderr } = await greenlight(['Go'], { env });
      return `${network.takeTunnels()} ${stdout}${stderr}`;
    };
    assert.match(await run('', network.cert), /^1 Through/);
    assert.match(await run(GATEWAY_HOST, network.cert), /^0 Through/);
    assert.match(await run('', undefined), /^1 .*certificate of 127.* is not trusted/);
  });
});
