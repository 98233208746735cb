import { parseArgs } from 'node:util';
import { parseSettings, type SettingName, type Settings } from '../conversation/settings';

export const HELP = `Usage: greenlight [options] [PROMPT]

Runs Greenlight in the current folder. Without PROMPT, reads it from standard input.

  --fix               fix until the tests pass, and give a verdict. PROMPT is optional, and the
                      default mode is edit.
  --aim TEXT          with --fix, only the failing tests whose name holds TEXT; repeatable
  --mode MODE         read, approve (default), edit or auto. A call that would ask is
                      denied, so use edit to let it change files and run tests, and
                      auto to let it run any command too.
  --allow RULE        run such calls unasked; repeatable. A rule is a tool's name, bash:PREFIX
                      (as in 'bash:npm run lint') or read:FOLDER.
  --deny RULE         refuse such calls in every mode; repeatable
  --model ID          default claude-opus-5-6
  --effort LEVEL      low, medium, high, xhigh or max
  --max-steps N       requests to the model, default 200
  --max-cost USD      at list prices, default 10
  --test-command CMD  default: the project's own; can hold {file} and {name}
  --test-report GLOB  the JUnit XML that the command writes
  --test-timeout S    default 1800
  --encoding NAME     of files with no byte order mark, default utf-8
  --state-dir DIR     where conversations are logged
  --json              print one JSON event a line
  --help, --version

Environment: ANTHROPIC_API_KEY (required), ANTHROPIC_BASE_URL.
Exit code: 0 done; 1 error, stopped or at a limit; 2 wrong usage;
3 with --fix, a verdict other than verified.
`;

const SETTING_FLAGS = {
  mode: 'mode',
  allow: 'allow',
  deny: 'deny',
  model: 'model',
  effort: 'effort',
  maxSteps: 'max-steps',
  maxCostUsd: 'max-cost',
  testCommand: 'test-command',
  testReport: 'test-report',
  testTimeout: 'test-timeout',
} as const;

export interface Flags {
  prompt: string;
  fix: boolean;
  aim: string[];
  settings: Settings;
  encoding: string;
  stateDir: string | undefined;
  json: boolean;
  help: boolean;
  version: boolean;
}

export function labelOf(name: SettingName): string {
  return name === 'baseUrl' ? 'ANTHROPIC_BASE_URL' : `--${SETTING_FLAGS[name]}`;
}

export function parseFlags(args: string[], env: NodeJS.ProcessEnv): Flags {
  const text = { type: 'string' } as const;
  const list = { ...text, multiple: true as const, default: [] };
  const toggle = { type: 'boolean', default: false } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      mode: text,
      allow: list,
      deny: list,
      model: text,
      effort: text,
      'max-steps': text,
      'max-cost': text,
      'test-command': text,
      'test-report': text,
      'test-timeout': text,
      encoding: { ...text, default: 'utf-8' },
      'state-dir': text,
      fix: toggle,
      aim: list,
      json: toggle,
      help: { ...toggle, short: 'h' },
      version: toggle,
    },
  });
  const valueOf = (name: SettingName): unknown => {
    if (name === 'baseUrl') return env.ANTHROPIC_BASE_URL;
    if (name === 'mode' && values.fix) return values.mode ?? 'edit';
    const value = values[SETTING_FLAGS[name]];
    return value !== undefined && ['maxSteps', 'maxCostUsd', 'testTimeout'].includes(name)
      ? Number(value)
      : value;
  };
  const { fix, aim, encoding, json, help, version, 'state-dir': stateDir } = values;
  if (fix && values.mode === 'read') throw new Error('--fix cannot work with --mode read.');
  if (!fix && aim.length > 0) throw new Error('--aim needs --fix.');
  return {
    prompt: positionals.join(' '),
    fix,
    aim,
    settings: parseSettings(valueOf, labelOf),
    encoding,
    stateDir,
    json,
    help,
    version,
  };
}
