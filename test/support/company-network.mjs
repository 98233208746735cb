// A company's way to the stand-in: a TLS gateway with a certificate of its own making, and a proxy in front.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer as createProxy } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';

/** Loopback, but not the address that VS Code keeps from every proxy. */
export const GATEWAY_HOST = '127.0.0.2';
export const HAS_GATEWAY_HOST = process.platform === 'linux';

const splice = (a, b) => pipeline(a, b, a, () => undefined);

/** `apiUrl` gives the stand-in's address. */
export async function startCompanyNetwork(apiUrl) {
  const folder = mkdtempSync(join(tmpdir(), 'gl-cert-'));
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=Company -addext subjectAltName=IP:${GATEWAY_HOST}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });

  const gateway = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) =>
    splice(socket, connect(new URL(apiUrl()).port, '127.0.0.1')),
  );
  const tunnels = [];
  const proxy = createProxy().on('connect', ({ url }, socket) => {
    if (url !== address) return socket.destroy();
    tunnels.push(socket);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    return splice(socket, connect(gateway.address().port, GATEWAY_HOST));
  });
  await Promise.all([
    once(gateway.listen(0, GATEWAY_HOST), 'listening'),
    once(proxy.listen(0, '127.0.0.1'), 'listening'),
  ]);
  const address = `${GATEWAY_HOST}:${gateway.address().port}`;

  return {
    url: `https://${address}`,
    proxyUrl: `http://127.0.0.1:${proxy.address().port}`,
    cert,
    /** How many tunnels the proxy has carried since the last call. They are cut, so that none is used again. */
    takeTunnels: () => tunnels.splice(0).map((socket) => socket.destroy()).length,
    close() {
      for (const server of [gateway, proxy]) server.close();
      rmSync(folder, { recursive: true });
    },
  };
}
