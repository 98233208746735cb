// Ruby projects with RSpec. Their tests report through injected/greenlight_formatter.rb.
import { join } from 'node:path';
import { glob } from 'tinyglobby';
import which from 'which';
import { has } from '../../system/paths';
import { prependPath } from '../../system/shell';
import { READ_BY_LINES, type Language } from '../language';
import { withoutLayout } from '../manifests';
import type { Launch, SuiteCommand } from '../runner';

const OPTIONS =
  '--require greenlight_formatter --format progress --format GreenlightFormatter --no-fail-fast';

export const ruby: Language = {
  detect,
  isSetUp: async (folder) => has(folder, 'vendor/bundle') || !!(await which('rspec', { nothrow: true })),
  attach,
  files: {
    code: /\.rb$/i,
    test: /(^|\/)(spec\/.*|test_[^/]*)\.rb$/i,
    configuration: /(^|\/)\.rspec(-local)?$/i,
    manifest: /(^|\/)Gemfile$/i,
  },
  projectFiles: ['Gemfile', '.rspec'],
  testSettingsIn: (_name, text) => withoutLayout(text.match(/^.*rspec.*/gm)),
  syntax: READ_BY_LINES,
  signs: {
    detectsTests: [/defined\?[( ](::)?RSpec\b/],
    patchesAssertions: [/\b(module|class) +RSpec\b/],
  },
};

async function detect(cwd: string): Promise<SuiteCommand[]> {
  if (!has(cwd, 'spec') || (await glob('spec/**/*_spec.rb', { cwd })).length === 0) return [];
  // Without a lock file, Bundler has installed nothing for this project.
  const isBundled = has(cwd, 'Gemfile.lock') && (await which('bundle', { nothrow: true }));
  return [{ command: isBundled ? 'bundle exec rspec' : 'rspec', cwd }];
}

function attach({ env, injectedFolder }: Launch): Promise<void> {
  prependPath(env, 'RUBYLIB', join(injectedFolder, 'ruby'));
  env.SPEC_OPTS = `${env.SPEC_OPTS ?? ''} ${OPTIONS}`;
  return Promise.resolve();
}
