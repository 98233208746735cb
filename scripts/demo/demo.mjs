// The demo that `npm start` offers. Only the model's replies are scripted: every tool call is real.
import { join } from 'node:path';
import { call, MADE_UP_KEY, resultsIn, StandIn, text, thinking } from '../../test/stand-in/server.mjs';
import { packageExtension } from '../project.mjs';

const LABEL = '**Scripted demo.**';

export async function startDemo(workspace, vsix) {
  packageExtension(join(import.meta.dirname, 'extension'), vsix, '--skip-license');
  const api = await new StandIn({
    respond: (request) => ({ content: nextReply(workspace, request), paceMs: 20 }),
    wrongKeyMessage: 'the scripted demo is on: end it from the status bar, then enter your key',
  }).start();
  return { vsix, env: { GREENLIGHT_DEMO: JSON.stringify({ url: api.url, key: MADE_UP_KEY }) } };
}

/** A function of the history alone, so Stop, Reject and a new conversation cannot put it out of step. */
function nextReply(workspace, request) {
  const path = join(workspace, 'src', 'shipping.js');
  const runTests = call('run_tests', { path: workspace });
  const [result] = resultsIn(request);
  if (!result || (result.isError && request.messages.at(-1).content.at(-1).type === 'text')) {
    return [
      text(`${LABEL} No model is reading this: these replies are fixed. The tools are real.`),
      runTests,
    ];
  }
  if (result.isError) {
    return [
      text(
        `${LABEL} That call did not run. A model would try another way, but a script cannot. Send any message to start over.`,
      ),
    ];
  }

  switch (request.messages.at(-2).content.at(-1).name) {
    case 'search':
      return [call('read_file', { path })];
    case 'read_file':
      return [
        text(
          'An order of exactly $50 should ship free, but `src/shipping.js:7` leaves the limit itself out.',
        ),
        call('edit_file', { path, old_text: 'subtotal > FREE_FROM', new_text: 'subtotal >= FREE_FROM' }),
      ];
    case 'edit_file':
      return [runTests];
    default:
      if (result.text.startsWith('PASSED')) {
        return [
          text(
            `${LABEL} The tests pass: \`src/shipping.js:7\` includes the limit. To use a real model, end the demo from the status bar.`,
          ),
        ];
      }
      return [
        thinking('A test fails. Looking for the shipping rule.'),
        call('search', { path: workspace, pattern: 'shippingFor' }),
      ];
  }
}
