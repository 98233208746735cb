/** Which random cases a test plays, and how many. */
export function seededRuns(byDefault) {
  const { GREENLIGHT_SEED = 1, GREENLIGHT_RUNS = byDefault } = process.env;
  return { seed: Number(GREENLIGHT_SEED), numRuns: Number(GREENLIGHT_RUNS) };
}
