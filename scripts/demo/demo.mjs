// The demo that `npm start` offers. Only the model's replies are scripted: every tool call is real.
import { join } from 'node:path';
import { MADE_UP_KEY, StandIn } from '../../test/stand-in/server.mjs';
import { packageExtension } from '../project.mjs';
import { replyTo, variantsFor } from './replies.mjs';

export async function startDemo(workspace, vsix) {
  packageExtension(join(import.meta.dirname, 'extension'), vsix, '--skip-license');
  const api = await new StandIn({
    respond: (request) => ({ content: replyTo(request, workspace), paceMs: 20 }),
    respondWithVariants: () => variantsFor(workspace),
    wrongKeyMessage: 'the scripted demo is on: end it from the status bar, then enter your key',
  }).start();
  return { vsix, env: { GREENLIGHT_DEMO: JSON.stringify({ url: api.url, key: MADE_UP_KEY }) } };
}
