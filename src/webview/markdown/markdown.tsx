// Markdown becomes elements, never an HTML string, so a model's text cannot become markup.
import MarkdownIt, { type StateInline, type Token } from 'markdown-it';
import { h, type ComponentChild, type JSX } from 'preact';
import { FileLink } from '../controls';
import { parseCitation, splitAtCitations } from './citations';
import { CodeBlock } from './code-block';

const parser = new MarkdownIt({ html: false, linkify: true });
// Otherwise main.py and README.md would pass for web addresses.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.inline.ruler.before('emphasis', 'underscored_name', keepUnderscoredName);

/** Otherwise `__init__.py` and `__tests__/` would turn bold, and name another path. */
function keepUnderscoredName(state: StateInline, isLookahead: boolean): boolean {
  const pattern = /__[a-z\d]+__(?=\.\w|[/\\])/iy;
  pattern.lastIndex = state.pos;
  const name = pattern.exec(state.src)?.[0];
  if (!name) return false;
  if (!isLookahead) state.pending += name;
  state.pos += name.length;
  return true;
}

export function Markdown({ text }: { text: string }): JSX.Element {
  return <div class="markdown">{elementsOf(parser.parse(text, {}))}</div>;
}

function elementsOf(tokens: Token[]): ComponentChild[] {
  const root: ComponentChild[] = [];
  const open: { token: Token; children: ComponentChild[]; text: string }[] = [];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    if (token.nesting === 1) {
      open.push({ token, children: [], text: '' });
      continue;
    }
    const closed = token.nesting === -1 ? open.pop() : undefined;
    const parentLink = open.find((parent) => parent.token.tag === 'a');
    if (parentLink) parentLink.text += token.content;
    (open.at(-1)?.children ?? root).push(
      closed ? container(closed.token, closed.children, closed.text) : leaf(token, parentLink !== undefined),
    );
  }
  return root;
}

function container(token: Token, children: ComponentChild[], text: string): ComponentChild {
  if (token.tag === 'a') return link(String(token.attrGet('href')), text, children);
  if (token.tag === 'table') return <div class="table">{h('table', null, children)}</div>;
  if (token.tag === 'ol') return <ol start={Number(token.attrGet('start') ?? 1)}>{children}</ol>;
  const alignment = /text-align:(\w+)/.exec(String(token.attrGet('style')))?.[1];
  return h(token.tag, { class: alignment }, children);
}

function leaf(token: Token, isInLink: boolean): ComponentChild {
  const linked = (text: string, element: ComponentChild): ComponentChild => {
    const location = !isInLink && parseCitation(text);
    return location ? <FileLink location={location}>{element}</FileLink> : element;
  };
  const withLinks = (text: string): ComponentChild[] =>
    splitAtCitations(text).map((piece, index) => (index % 2 === 1 ? linked(piece, piece) : piece));
  switch (token.type) {
    case 'inline':
      return elementsOf(token.children ?? []);
    case 'fence':
    case 'code_block': {
      // A fence is labelled with a language or a file, such as `src/a.ts:3`.
      const [label = ''] = token.info.trim().split(/[\s,{]/);
      const language = /\.(\w+)(:[\d-]+)?$/.exec(label)?.[1] ?? label;
      return <CodeBlock label={label} language={language} code={token.content.replace(/\n$/, '')} />;
    }
    case 'code_inline':
      return parseCitation(token.content) ? (
        linked(token.content, <code>{token.content}</code>)
      ) : (
        <code>{withLinks(token.content)}</code>
      );
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    case 'image':
      // Loading it would send its address, and whatever that holds, to a stranger.
      return `[image: ${token.content || String(token.attrGet('src'))}]`;
    default:
      return withLinks(token.content);
  }
}

/** A link leads to the web or to a file. Any other, such as `command:`, is left as its text. */
function link(href: string, label: string, children: ComponentChild[]): ComponentChild {
  if (/^https?:\/\//i.test(href)) return h('a', { href, title: href }, children);
  const target = parser.utils.lib.mdurl.decode(href);
  const location = parseCitation(target) ?? { ...parseCitation(label), path: target };
  return /^([a-z][\w+.-]+:|#|[/\\]{2}|$)/i.test(location.path) ? (
    children
  ) : (
    <FileLink location={location}>{children}</FileLink>
  );
}
