import { readFileSync } from 'node:fs';
import { resolvePackage } from '../../scripts/project.mjs';

const AXE = readFileSync(resolvePackage('axe-core/axe.min.js'), 'utf8');

/** What axe finds wrong with a panel as it is now, a line for each. `behind` names the theme's colour there. */
export async function violationsIn(panel, behind = 'sideBar') {
  const frame = await (await panel.elementHandle()).ownerFrame();
  if (await frame.evaluate('!globalThis.axe')) await frame.evaluate(AXE);
  // The page is transparent, and axe cannot see past its frame.
  await frame.evaluate(`document.documentElement.style.background = 'var(--vscode-${behind}-background)'`);
  const { violations } = await frame.evaluate("axe.run({ resultTypes: ['violations'] })");
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) =>
      `${id}: ${html.slice(0, 120)} ${failureSummary}`.replace(/\s+/g, ' '),
    ),
  );
}
