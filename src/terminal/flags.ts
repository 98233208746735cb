import { parseArgs } from 'node:util';
import { parseSettings, type SettingName, type Settings } from '../conversation/settings';
import { PROVIDERS } from '../model/providers';
import { EXPORT_FORMATS, type ExportFormat } from '../system/log/export';

export const HELP = `Usage: greenlight [options] [PROMPT] [-]

Runs Greenlight in the current folder. Without PROMPT, reads it from standard input.
With -, standard input goes with PROMPT: git diff | greenlight "Review this" -

  --fix               fix until the tests pass, and give a verdict. PROMPT is optional, and the
                      default mode is edit.
  --aim TEXT          with --fix, only the failing tests whose name holds TEXT; repeatable
  --verify            end with a verdict, however long the tests take, and exit by it. With
                      --continue or --resume and no PROMPT, only gives the verdict.
  --no-variants       do not challenge a fix with tests on other inputs
  --web               let the model search the web and fetch pages, unasked
  --continue          go on with this folder's latest conversation. Without PROMPT, takes up
                      its last turn, if that was interrupted or paused.
  --resume ID         the same, for that conversation
  --accept-findings   with --continue or --resume, accept the findings of that conversation's
                      last verdict, so that later verdicts do not repeat them
  --undo              with --continue or --resume, take back the file changes of that
                      conversation's last turn. A second --undo brings them back.
  --list              list this folder's conversations
  --export FORMAT     with --continue or --resume, print the conversation as md or jsonl
  --mode MODE         read, approve (default), edit, sandbox or auto. A call that would ask
                      is denied, so use edit to let it change files and run tests, sandbox
                      to let it run any command too, confined, and auto for no confinement.
  --allow RULE        run such calls unasked; repeatable. A rule is a tool's name, bash:PREFIX
                      (as in 'bash:npm run lint') or read:FOLDER. no-undo lets a call run
                      whose changes cannot be recorded, as on a full disk. host:NAME,
                      port:NUMBER, write:FOLDER, socket:PATH and env:NAME open those in the
                      sandbox.
  --deny RULE         refuse such calls in every mode; repeatable
  --mcp-config FILE   start the MCP servers of this file, such as .mcp.json; repeatable.
                      Allow their calls with --allow mcp__SERVER.
  --hooks FILE        run the hooks of this file, such as .claude/settings.json; repeatable
  --approve-hooks     with --hooks, run their scripts as they are now, although the agent
                      has changed them
  --provider NAME     anthropic (default, also for a gateway), or bedrock, vertex or foundry,
                      which use the credentials that you have for that cloud
  --model ID          default ${PROVIDERS.anthropic.defaultModel}, and on a cloud ${PROVIDERS.bedrock.defaultModel}
  --effort LEVEL      low, medium, high, xhigh or max
  --max-steps N       requests to the model, default 200
  --max-cost USD      at list prices, default 10
  --max-output N      tokens in one reply, default all that the model can write
  --price IN,OUT      the model's dollars per million tokens; then cache read and write, if known
  --context-tokens N  summarise the conversation at this size, default 100000
  --header 'NAME: X'  send this header too; repeatable
  --idle-timeout S    try again when the API is silent this long, default 90
  --test-command CMD  default: the project's own; can hold {file} and {name}
  --test-report GLOB  the JUnit XML that the command writes
  --test-timeout S    default 1800
  --encoding NAME     of files with no byte order mark, default utf-8
  --state-dir DIR     where conversations are logged
  --json              print one JSON event a line
  --help, --version

Environment: ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN (one is required, except on a cloud),
ANTHROPIC_WORKSPACE_ID, ANTHROPIC_BASE_URL, HTTPS_PROXY, NO_PROXY, NODE_EXTRA_CA_CERTS.
Exit code: 0 done; 1 error, stopped or at a limit; 2 wrong usage;
3 with --fix or --verify, a verdict other than verified.
`;

const SETTING_FLAGS = {
  mode: 'mode',
  allow: 'allow',
  deny: 'deny',
  sandbox: 'allow',
  provider: 'provider',
  model: 'model',
  effort: 'effort',
  maxSteps: 'max-steps',
  maxCostUsd: 'max-cost',
  contextTokens: 'context-tokens',
  prices: 'price',
  headers: 'header',
  idleTimeout: 'idle-timeout',
  testCommand: 'test-command',
  testReport: 'test-report',
  testTimeout: 'test-timeout',
  verify: 'verify',
  variants: 'no-variants',
  web: 'web',
} as const;
const NUMBERS: SettingName[] = ['maxSteps', 'maxCostUsd', 'contextTokens', 'idleTimeout', 'testTimeout'];

const text = { type: 'string' } as const;
const list = { ...text, multiple: true as const, default: [] };
const toggle = { type: 'boolean', default: false } as const;
const OPTIONS = {
  mode: text,
  allow: list,
  deny: list,
  provider: text,
  model: text,
  effort: text,
  'max-steps': text,
  'max-cost': text,
  'max-output': text,
  'context-tokens': text,
  price: text,
  header: list,
  'idle-timeout': text,
  continue: toggle,
  resume: text,
  'accept-findings': toggle,
  undo: toggle,
  list: toggle,
  export: text,
  'test-command': text,
  'test-report': text,
  'test-timeout': text,
  encoding: text,
  'state-dir': text,
  'mcp-config': list,
  hooks: list,
  'approve-hooks': toggle,
  fix: toggle,
  aim: list,
  verify: toggle,
  'no-variants': toggle,
  web: toggle,
  json: toggle,
  help: { ...toggle, short: 'h' },
  version: toggle,
};

type Given = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

/** The flags by their own names, and what is worked out from them. */
export interface Flags extends Given {
  prompt: string;
  /** Whether a dash stands before or after the prompt. */
  takesInput: boolean;
  exportAs: ExportFormat | undefined;
  settings: Settings;
}

export function flagOf(name: SettingName): string {
  return name === 'baseUrl' ? 'ANTHROPIC_BASE_URL' : `--${SETTING_FLAGS[name]}`;
}

export function parseFlags(args: string[], env: NodeJS.ProcessEnv): Flags | 'help' | 'version' {
  const { values, positionals } = parseArgs({ args, allowPositionals: true, options: OPTIONS });
  // Before anything is checked, since the errors point to the help.
  if (values.help || values.version) return values.help ? 'help' : 'version';
  const valueOf = (name: SettingName): unknown => {
    if (name === 'baseUrl') return env.ANTHROPIC_BASE_URL;
    if (name === 'sandbox') return undefined;
    if (name === 'mode' && values.fix) return values.mode ?? 'edit';
    if (name === 'verify') return values.verify ? 'always' : undefined;
    if (name === 'variants') return !values['no-variants'];
    if (name === 'headers') return Object.fromEntries(values.header.map(headerIn));
    if (name === 'prices' && values.price !== undefined) {
      const { model } = parseSettings((other) => (other === name ? undefined : valueOf(other)), flagOf);
      return { [model]: priceIn(values.price) };
    }
    const value = values[SETTING_FLAGS[name]];
    return value !== undefined && NUMBERS.includes(name) ? Number(value) : value;
  };
  const { fix, aim } = values;
  if ((fix || values.verify) && values.mode === 'read')
    throw new Error(`--${fix ? 'fix' : 'verify'} cannot work with --mode read.`);
  if (values['approve-hooks'] && values.hooks.length === 0) throw new Error('--approve-hooks needs --hooks.');
  if (!/^[1-9]\d*$/.test(values['max-output'] ?? '1'))
    throw new Error('--max-output must be a whole number above 0.');
  if (!fix && aim.length > 0) throw new Error('--aim needs --fix.');
  if (values.continue && values.resume !== undefined)
    throw new Error('Give --continue or --resume, not both.');
  const isResumed = values.continue || values.resume !== undefined;
  const exportAs = EXPORT_FORMATS.find((format) => format === values.export);
  if (values.export !== undefined && (!exportAs || !isResumed))
    throw new Error(`--export must be ${EXPORT_FORMATS.join(' or ')}, and needs --continue or --resume.`);
  const [chore, ...others] = (['accept-findings', 'undo'] as const).filter((name) => values[name]);
  if (chore && (!isResumed || fix || exportAs || positionals.length > 0))
    throw new Error(`--${chore} needs --continue or --resume, and takes no prompt, --fix or --export.`);
  if (values.verify && (chore || exportAs))
    throw new Error(`--verify does not go with --${chore ?? 'export'}.`);
  if (others.length > 0) throw new Error('Give --accept-findings or --undo, not both.');
  const dash = [positionals.length - 1, 0].find((index) => positionals[index] === '-');
  const prompt = positionals.filter((_word, index) => index !== dash).join(' ');
  return {
    ...values,
    prompt,
    takesInput: dash !== undefined,
    exportAs,
    settings: parseSettings(valueOf, flagOf),
  };
}

/** Without a colon it has no value, which the settings refuse. */
function headerIn(line: string): [string, string | undefined] {
  const [, name = line, value] = /^(.*?):(.*)$/s.exec(line) ?? [];
  return [name.trim(), value?.trim()];
}

function priceIn(numbers: string): object {
  const [input, output, cacheRead, cacheWrite] = numbers.split(',').map((part) => Number(part.trim() || NaN));
  return { input, output, cacheRead, cacheWrite };
}
