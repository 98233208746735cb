// `runProcess`, in the sandbox.
import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runProcess, type Exit, type ProcessOptions } from '../system/process';
import { joinWords } from '../system/shell';
import { lineSplitter } from '../system/text/lines';
import type { AccessOptions } from './access';
import { allowed, keyOf } from './allowances';
import { secretVariablesIn } from './home';
import type { Network } from './network';
import { Refusals } from './refusals';
import { SYSTEM_PATH, type RuntimeProcess } from './runtime-process';
import type { FileAccess } from './wire';

const MAX_LINE_CHARS = 2_000;
/** They would act on the programs that set the sandbox up, so they are set only inside it. */
const SET_INSIDE = /^(PATH|(LD|DYLD)_\w+|BASH_ENV|ENV)$/;

interface Confinement extends Pick<AccessOptions, 'rules' | 'redactor' | 'homeFolder'> {
  runtime: RuntimeProcess;
  access: FileAccess;
  network: Network;
}

export async function runConfined(options: ProcessOptions, confinement: Confinement): Promise<Exit> {
  const { runtime, access, network, redactor } = confinement;
  const rules = confinement.rules();
  const passed = allowed(rules, 'env');
  const unset = secretVariablesIn(redactor.childEnvironment()).filter((name) => !passed.includes(name));
  const variables = Object.entries(options.env).filter(([name]) => !unset.includes(name));
  const those = (isInside: boolean): NodeJS.ProcessEnv =>
    Object.fromEntries(variables.filter(([name]) => SET_INSIDE.test(name) === isInside));
  // In a file, the command is quoted once. On the line, it would be at each of the sandbox's layers.
  const script = join(runtime.folder, randomUUID());
  const [ports, file, socat] = [network.allowedPorts, `${script}.relays`, runtime.programs.socatPath];
  const { line, proxy } = await runtime.wrap({ ...access, script, ports, sockets: allowed(rules, 'socket') });

  const refusals = new Refusals(access.hidden, unset, confinement.homeFolder);
  const lines = lineSplitter(MAX_LINE_CHARS, refusals.read);
  const isBackground = options.endsDaemons === true;
  const leave = network.join(isBackground);
  let pid: number | undefined;
  let relays, answers;
  let exit: Exit;
  try {
    relays =
      socat && ports !== 'all'
        ? network.relays.join({ file, proxy, socat }, ports, isBackground ? () => pid : undefined)
        : undefined;
    writeFileSync(
      script,
      [...(relays?.script ?? []), ...scriptFor(options, those(true), runtime)].join('\n'),
    );
    exit = await runProcess({
      ...options,
      command: '/bin/sh',
      args: ['-c', `exec ${line}`],
      env: { ...those(false), PATH: SYSTEM_PATH },
      onStart(started) {
        pid = started;
        options.onStart?.(started);
      },
      onStdout(text) {
        lines.push(text);
        options.onStdout(text);
      },
    });
  } finally {
    relays?.leave();
    for (const each of [script, file]) rmSync(each, { force: true });
    [answers] = await Promise.all([leave(), runtime.release()]);
  }
  lines.end();
  const refused = Object.keys(answers).filter((rule) => !answers[rule]);
  // On Linux, what is left for a moment is the sandbox's own.
  const hadStrays = !socat && exit.hadStrays;
  return { ...exit, hadStrays, sandbox: { rules: keyOf(rules), answers, ...refusals.describe(refused) } };
}

function scriptFor(
  { command, args }: ProcessOptions,
  env: NodeJS.ProcessEnv,
  { tempFolder }: RuntimeProcess,
): string[] {
  // By looking for its own update, npm would raise a question.
  const all = {
    ...env,
    TMPDIR: tempFolder,
    TMP: tempFolder,
    TEMP: tempFolder,
    npm_config_update_notifier: 'false',
  };
  return [
    ...Object.entries(all).map(([name, value = '']) => `export ${name}=${joinWords([value])}`),
    // Java takes no notice of TMPDIR.
    `export JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Djava.io.tmpdir=\\"$TMPDIR\\""`,
    `exec ${joinWords(args ? [command, ...args] : ['/bin/sh', '-c', command])}`,
  ];
}
