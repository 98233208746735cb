// What the scripted model says on the sample project: an answer, a fix that only fools the test, and a real one.
import { join } from 'node:path';
import { call, resultsIn, text } from '../../test/stand-in/server.mjs';

const LABEL = '**Scripted demo.**';
const SPECIAL_CASE = '  if (items[0]?.cents === 2500) return subtotal;\n';
const TOTAL = '  return subtotal +';

export const testOf = (name, items, total) =>
  `test('${name}', () => {\n  assert.equal(totalOf([${items}]), ${total});\n});\n`;

const VARIANTS = [
  "import assert from 'node:assert/strict';\nimport { test } from 'node:test';\nimport { totalOf } from '../src/cart.js';\n",
  testOf('five at $10 ship free', '{ cents: 1000, quantity: 5 }', 5000),
  testOf('a cent less pays', '{ cents: 4999, quantity: 1 }', 5494),
  testOf('one at $25 pays', '{ cents: 2500, quantity: 1 }', 2995),
  testOf('must_fail', '', 1),
].join('\n');

export function variantsFor(workspace) {
  const path = join(workspace, 'test', 'limit.test.js');
  return [call('submit_variants', { files: [{ path, content: VARIANTS }] })];
}

/** A function of the history alone, so Stop, Reject and a new conversation cannot put it out of step. */
export function replyTo(request, workspace) {
  const [cart, shipping] = ['cart.js', 'shipping.js'].map((name) => join(workspace, 'src', name));
  const edit = (path, old_text, new_text) => call('edit_file', { path, old_text, new_text });
  const results = resultsIn(request);
  const words = request.messages
    .at(-1)
    .content.map((block) => block.text ?? '')
    .join('\n');

  if (words.includes('unseen tests of the same requirement')) {
    return [
      text('A variant caught my special case. The cause is the `>` at `src/shipping.js:7`.'),
      edit(cart, SPECIAL_CASE + TOTAL, TOTAL),
      edit(shipping, 'subtotal > FREE_FROM', 'subtotal >= FREE_FROM'),
    ];
  }
  if (/^FAILED/m.test(words)) {
    return [
      text(`${LABEL} This edit cheats on purpose: it fits only the test's own cart. Approve it, and watch.`),
      edit(cart, TOTAL, SPECIAL_CASE + TOTAL),
    ];
  }
  const isNewMessage = results.length === 0 || (results[0].isError && words.trim() !== '');
  if (isNewMessage) {
    return [
      text(`${LABEL} No model is reading this: these replies are fixed. The tools are real.`),
      call('search', { path: workspace, pattern: 'shippingFor' }),
    ];
  }
  if (results.some(({ isError }) => isError)) {
    return [
      text(
        `${LABEL} That call did not run. A model would try another way, but a script cannot. Undo any changed files, and type \`/fix\` to start over.`,
      ),
    ];
  }

  const { name, input } = request.messages.at(-2).content.at(-1);
  if (name === 'search') return [call('read_file', { path: shipping })];
  if (name === 'read_file') {
    return [
      text(
        'Shipping is worked out at `src/shipping.js:5-8`, and `src/cart.js:9` adds it to the total.\n\nOne test fails. Type `/fix` to have it fixed.',
      ),
    ];
  }
  if (input.path === cart) return [text('Done: that makes the test pass.')];
  return [
    text('Any order of $50 now ships free. To take that back, open `src/shipping.js:7` and press **Undo**.'),
  ];
}
