// code-server on loopback, and a browser that can reach nothing else.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chromium } from 'playwright-core';
import { findChromium } from './programs.mjs';

/** It asks for a password when `env.PASSWORD` is set. */
export async function startCodeServer(program, args, env) {
  const flags = [
    '--bind-addr=127.0.0.1:0',
    '--disable-telemetry',
    '--disable-update-check',
    '--disable-proxy',
  ];
  const server = spawn(program, [...flags, `--auth=${env.PASSWORD ? 'password' : 'none'}`, ...args], {
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  const endGroup = () => {
    try {
      process.kill(-server.pid, 'SIGKILL');
    } catch {
      // It has already ended.
    }
  };
  process.once('exit', endGroup);

  let printed = '';
  const closed = once(server, 'exit').catch((error) => (printed += error.message));
  const port = await new Promise((resolve, reject) => {
    for (const stream of [server.stdout, server.stderr]) {
      stream.on('data', (chunk) => {
        printed = (printed + chunk).slice(-4_000);
        const [, found] = /listening on http:\/\/127\.0\.0\.1:(\d+)\//.exec(printed) ?? [];
        if (found) resolve(found);
      });
    }
    void closed.then(() =>
      reject(new Error(`${program} did not start. Delete its installation and run again.\n${printed}`)),
    );
  });

  return {
    // Webviews need a secure context, which localhost is.
    origin: `http://localhost:${port}`,
    closed,
    async close() {
      process.off('exit', endGroup);
      endGroup();
      await closed;
    },
  };
}

export function launchBrowser() {
  return chromium.launch({
    executablePath: findChromium(),
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-quic',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
    ],
  });
}
