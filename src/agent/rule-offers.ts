// The rule that a card offers beside Approve: wide enough to save questions, and not for the usual ways to do harm.
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { joinWords, programOf } from '../system/command-line';
import { contains } from '../system/paths';
import type { Place } from '../system/workspace';

/** Their arguments are files or text, not subcommands. */
const BY_NAME =
  /^(ls|cat|head|tail|wc|grep|rg|echo|printf|pwd|cd|which|file|stat|du|df|tree|diff|cut|tr|uniq|sort|jq|date|sleep|mkdir|touch|ps|tsc|eslint|prettier|pytest|mypy|jest|mocha)$/;
/** They destroy, reach the network, or run whatever follows. */
const NEVER =
  /^(rm|rmdir|unlink|rimraf|psql|mysql|sqlite3|mongosh|redis-cli|mv|cp|ln|dd|tee|truncate|shred|chmod|chown|kill|pkill|killall|sed|awk|find|xargs|sudo|doas|su|env|eval|exec|command|builtin|source|\.|export|alias|trap|nohup|setsid|nice|time|timeout|watch|curl|wget|ssh|scp|rsync|nc|remove-item|del|rd|cmd|iex|invoke-\w+|start-process)$/;
const RISKY_SUBCOMMAND =
  /^(push|reset|clean|checkout|restore|rebase|config|rm|rmi|publish|delete|destroy|apply|prune|api|merge|drop|clear|remove|expire|foreach|set-url)$/;
/** With no subcommand or script named, a rule for one of these would allow anything. */
const GENERAL =
  /^(git|gh|npm|npx|pnpm|yarn|bun|bunx|deno|node|tsx|python[\d.]*|py|pip3?|uvx?|poetry|ruby|bundle|perl|php|lua|rscript|java|go|cargo|dotnet|docker|podman|kubectl|aws|gcloud|az|terraform|(ba|z|da|k)?sh|pwsh|powershell)$/;
/** Starts that say too little: the next word names what is run, or tells listing from deleting. */
const LEADS_ON =
  /^(\S+ (run|run-script|exec|x|dlx|compose|pip|-m)|(gh|aws|gcloud|az) \S+|git (stash|branch|tag|remote|worktree|submodule|reflog))$/;
const HARMLESS_OPTION = /^--(version|help|test|list|show-current)$/;

export function commandRuleFor(words: string[]): string | undefined {
  const program = programOf(words[0] ?? '');
  if (NEVER.test(program)) return undefined;
  if (BY_NAME.test(program)) return ruleOf(words.slice(0, 1));
  const [, second = '', third = ''] = words;
  const leadsOn = LEADS_ON.test(`${program} ${second}`);
  const chosen = leadsOn ? [second, third] : [second];
  const last = chosen.at(-1) ?? '';
  if (chosen.some((word) => RISKY_SUBCOMMAND.test(word)) || NEVER.test(last) || GENERAL.test(last))
    return undefined;
  const needsName = leadsOn || GENERAL.test(program);
  if (HARMLESS_OPTION.test(last) || (needsName ? /^[\w.@/][\w.@/:-]*$/ : /^[a-z][\w:-]*$/).test(last))
    return ruleOf(words.slice(0, 1 + chosen.length));
  return needsName || words.some((word) => /^(-[ec]|--eval)$/.test(word))
    ? undefined
    : ruleOf(words.slice(0, 1));
}

/** None for the home folder, or one above it. */
export function folderRuleFor({ real }: Place): string | undefined {
  const folder = statSync(real, { throwIfNoEntry: false })?.isDirectory() ? real : dirname(real);
  return contains(folder, homedir()) || dirname(folder) === folder ? undefined : `read:${folder}`;
}

function ruleOf(words: string[]): string {
  return `bash:${joinWords(words)}`;
}
