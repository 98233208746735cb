// Replays a repo's recent commits through the verdict, and prints a tally: `npm run replay -- DIR`.
import { writeFileSync } from 'node:fs';
import { Clone } from './replay/clone.mjs';
import { commitsOf } from './replay/commits.mjs';
import { parseOptions, USAGE } from './replay/options.mjs';
import { replayCommit } from './replay/ways.mjs';

/** Old commits seldom pass on today's dependencies, so the search ends after this many for each one wanted. */
const TRIES_PER_COMMIT = 3;

function printResult({ sha, way, patch, status, reason, verdict, seconds }) {
  const findings = (verdict?.findings ?? []).map(({ kind, message }) => `${kind}: ${message}`);
  const cells = [
    sha.slice(0, 7),
    (patch ? `${way} ${patch}` : (way ?? '')).padEnd(4),
    status.padEnd(10),
    reason ?? (findings.join(' | ') || (status !== 'verified' && verdict.summary)),
    seconds !== undefined && `(${seconds.toFixed(1)} s)`,
  ];
  const line = cells.filter(Boolean).join('  ');
  console.log(line.replace(/\s*\n\s*/g, ' '));
}

/** How many results each way has of each status. */
function tallyOf(results) {
  const tally = {};
  for (const { way = 'commits', status } of results) {
    tally[way] ??= {};
    tally[way][status] = (tally[way][status] ?? 0) + 1;
  }
  return tally;
}

async function replay(options) {
  const commits = commitsOf(options.repo, options.only, options.commits * TRIES_PER_COMMIT);
  const wanted = options.only ? commits.length : options.commits;
  const clone = new Clone(options.repo);
  const results = [];
  let usable = 0;
  for (const commit of commits) {
    if (usable === wanted) break;
    const ofCommit = await replayCommit(clone, commit, options);
    if (ofCommit.every(({ status }) => status !== 'skipped')) usable++;
    ofCommit.forEach(printResult);
    results.push(...ofCommit);
    // After each commit, so that a run that is stopped keeps what it has.
    const report = { repo: clone.name, tally: tallyOf(results), results };
    if (options.json) writeFileSync(options.json, `${JSON.stringify(report, undefined, 2)}\n`);
  }

  console.log(`\n${clone.name}: ${usable} of ${wanted} commits replayed`);
  for (const [way, counts] of Object.entries(tallyOf(results))) {
    const parts = Object.entries(counts).map(([status, count]) => `${count} ${status}`);
    console.log(`${way}: ${parts.join(', ')}`);
  }
}

let options;
try {
  options = parseOptions(process.argv.slice(2));
  if (options.help) console.log(USAGE);
  else await replay(options);
} catch (error) {
  console.error(options ? error.message : `${error.message}\nSee npm run replay -- --help.`);
  process.exit(options ? 1 : 2);
}
