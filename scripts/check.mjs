// `npm run typecheck` and ESLint in one process, so that the types are worked out once and not by each.
import { join } from 'node:path';
import { ESLint } from 'eslint';
import ts from 'typescript';
import { ROOT } from './project.mjs';

function programOf(folder) {
  const { fileNames, options, errors } = ts.getParsedCommandLineOfConfigFile(
    join(ROOT, folder, 'tsconfig.json'),
    undefined,
    ts.sys,
  );
  return ts.createProgram({ rootNames: fileNames, options, configFileParsingDiagnostics: errors });
}

const programs = ['.', 'src/webview'].map(programOf);
const typeErrors = programs.flatMap((program) => ts.getPreEmitDiagnostics(program));
process.stdout.write(
  ts.formatDiagnostics(typeErrors, {
    getCanonicalFileName: (name) => name,
    getCurrentDirectory: () => ROOT,
    getNewLine: () => '\n',
  }),
);

const eslint = new ESLint({
  cwd: ROOT,
  overrideConfig: {
    files: ['src/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: false, programs } },
  },
});
const results = await eslint.lintFiles('.');
const formatter = await eslint.loadFormatter();
process.stdout.write(await formatter.format(results));

process.exitCode = typeErrors.length > 0 || results.some(({ errorCount }) => errorCount > 0) ? 1 : 0;
