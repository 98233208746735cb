import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { ROOT } from '../../scripts/project.mjs';
import { startAgent } from '../support/agent.mjs';

const read = (name) => readFileSync(join(ROOT, name), 'utf8');
const tokensOf = (name) => new MarkdownIt().parse(read(name), {});
const { contributes } = JSON.parse(read('package.json'));
const unprefixed = (id) => id.replace(/^greenlight\./, '');
const assertSameNames = (documented, real) =>
  assert.deepEqual([...new Set(documented)].sort(), [...new Set(real)].sort());

/** The rows of the tables under a heading. Each cell is the list of its code spans. */
function rowsUnder(name, heading) {
  const rows = [];
  let [section, isBody] = ['', false];
  const tokens = tokensOf(name);
  for (const [index, token] of tokens.entries()) {
    if (token.type === 'heading_open') section = tokens[index + 1].content;
    if (token.tag === 'tbody') isBody = token.nesting === 1 && section === heading;
    if (isBody && token.type === 'tr_open') rows.push([]);
    if (isBody && token.type === 'inline')
      rows
        .at(-1)
        .push(token.children.filter(({ type }) => type === 'code_inline').map(({ content }) => content));
  }
  return rows;
}

describe('the manual', () => {
  it('lists every setting, with its default and its choices', () => {
    const properties = [contributes.configuration]
      .flat()
      .flatMap((group) => Object.entries(group.properties));
    const rows = rowsUnder('docs/using.md', 'Settings');
    assertSameNames(
      rows.flatMap(([names]) => names),
      properties.map(([id]) => unprefixed(id)),
    );
    for (const [id, property] of properties) {
      const [, [shown = ''], meaning] = rows.find(([names]) => names.includes(unprefixed(id)));
      const isEmpty = ['""', '[]', '{}'].includes(JSON.stringify(property.default));
      assert.equal(shown, isEmpty ? '' : String(property.default), id);
      if (id === 'greenlight.mode')
        assertSameNames(
          rowsUnder('docs/permissions.md', 'Modes').flatMap(([, setting]) => setting),
          property.enum,
        );
      else if (property.enum) assertSameNames([shown, ...meaning], property.enum);
    }
  });

  it('lists every command', () => {
    // The side bar's own buttons are twins of listed commands.
    const ids = contributes.commands
      .map(({ command }) => unprefixed(command))
      .filter((id) => !id.startsWith('sideBar.'));
    assertSameNames(
      rowsUnder('docs/using.md', 'Commands').flatMap(([, names]) => names),
      ids,
    );
    const lines = read('docs/using.md').split('## Commands')[1].split('\n');
    for (const id of ids) {
      const { title } = contributes.commands.find(({ command }) => unprefixed(command) === id);
      assert.ok(
        lines.some((line) => line.includes(`\`${id}\``) && line.includes(title)),
        title,
      );
    }
  });

  it('lists every flag of --help', () => {
    const help = execFileSync(process.execPath, [join(ROOT, 'dist', 'cli.js'), '--help'], {
      encoding: 'utf8',
    });
    assertSameNames(
      rowsUnder('docs/headless.md', 'Flags').flatMap(([flags]) => flags.map((flag) => flag.split(' ')[0])),
      help.match(/--[a-z-]+/g),
    );
  });

  it('lists the inputs of every tool that the model is sent', async () => {
    const agent = await startAgent();
    await agent.turn('Hello.');
    const rows = rowsUnder('docs/tools.md', 'Tools');
    for (const { name, input_schema: schema } of agent.api.requests[0].tools) {
      const inputs = Object.keys(schema.properties).map((key) =>
        schema.required?.includes(key) ? key : `${key}?`,
      );
      assertSameNames(rows.find(([[tool]]) => tool === name)?.[1] ?? [], inputs);
    }
  });

  it('has no link to a file or a heading that is not there', () => {
    const anchorsOf = (name) =>
      tokensOf(name)
        .filter((_token, index, tokens) => tokens[index - 1]?.type === 'heading_open')
        .map(({ content }) =>
          content
            .toLowerCase()
            .replace(/[^\w -]/g, '')
            .replaceAll(' ', '-'),
        );
    const pages = new Set(['README.md']);
    const broken = [];
    // A set's loop also visits what is added during it.
    for (const page of pages) {
      for (const token of tokensOf(page).flatMap(({ children }) => children ?? [])) {
        const link = token.attrGet('href') ?? token.attrGet('src');
        if (link === null || /^https?:/.test(link)) continue;
        const [file, anchor] = link.split('#');
        const target = file ? join(dirname(page), file) : page;
        if (!existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)))
          broken.push(`${page}: ${link}`);
        else if (target.endsWith('.md')) pages.add(target);
      }
    }
    assert.deepEqual(broken, []);
    assert.ok(pages.has(join('src', 'tools', 'README.md')));
  });
});
