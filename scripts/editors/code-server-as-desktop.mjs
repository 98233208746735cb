#!/usr/bin/env node
// Takes the arguments that @vscode/test-electron gives desktop VS Code, and runs those tests in code-server.
import { run } from '../project.mjs';
import { launchBrowser, startCodeServer } from './code-server.mjs';

const args = process.argv.slice(2);
const valueOf = (name) => args.find((arg) => arg.startsWith(`--${name}=`)).slice(name.length + 3);
const kept = args.filter((arg) => /^--(user-data-dir|extensions-dir|disable-workspace-trust)/.test(arg));

const program = process.env.GREENLIGHT_CODE_SERVER;
// The versions that have this option ignore the payload without it.
if (run(program, ['--help']).includes('--vscode-option'))
  kept.push('--vscode-option=enable-smoke-test-driver');
const server = await startCodeServer(program, kept, process.env);
// Mocha indents its report, which sets it apart from the workbench's own chatter.
const log = (level, words) => (level !== 'info' || /^(\s|$)/.test(words[0] ?? '')) && console.log(...words);
const browser = await launchBrowser();
try {
  const page = await browser.newPage();
  const remote = server.origin.replace('http', 'vscode-remote');
  const payload = ['extensionDevelopmentPath', 'extensionTestsPath'].map((name) => [
    name,
    remote + encodeURI(valueOf(name)),
  ]);
  process.exitCode = await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error('The extension host did not finish in 5 minutes.')), 300_000).unref();
    Promise.all([
      page.exposeFunction('codeAutomationLog', log),
      page.exposeFunction('codeAutomationExit', resolve),
    ])
      .then(() =>
        page.goto(
          `${server.origin}/?${new URLSearchParams({ folder: args[0], payload: JSON.stringify(payload) })}`,
        ),
      )
      .catch(reject);
  });
} finally {
  await browser.close();
  await server.close();
}
