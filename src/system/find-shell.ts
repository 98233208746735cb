// The shell that the model's commands run in.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';

export interface Shell {
  name: 'bash' | 'sh' | 'Git Bash' | 'PowerShell';
  program: string;
}

/** PowerShell would write the console's code page, and exit with 1 for any failure. */
const POWERSHELL_START =
  "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); $ProgressPreference = 'SilentlyContinue'";
const POWERSHELL_END = 'if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }';

export function findShell(platform = process.platform): Shell {
  const find = (name: string): string | null => which.sync(name, { nothrow: true });
  if (platform !== 'win32') {
    const bash = find('bash');
    return bash ? { name: 'bash', program: bash } : { name: 'sh', program: '/bin/sh' };
  }
  // The bash on PATH is often WSL's, which sees other paths and programs.
  const git = find('git');
  const gitBash = [
    ...(git ? [join(git, '..', '..'), join(git, '..', '..', '..')] : []),
    join(process.env.ProgramFiles ?? 'C:\\Program Files', 'Git'),
  ]
    .map((folder) => join(folder, 'bin', 'bash.exe'))
    .find((program) => existsSync(program));
  return gitBash
    ? { name: 'Git Bash', program: gitBash }
    : { name: 'PowerShell', program: find('pwsh') ?? 'powershell.exe' };
}

export function argumentsFor({ name }: Shell, line: string): string[] {
  return name === 'PowerShell'
    ? ['-NoProfile', '-NonInteractive', '-Command', `${POWERSHELL_START}\n${line}\n${POWERSHELL_END}`]
    : ['-c', `exec 2>&1; ${line}`];
}
