// Mocha's usual report. It also notes its totals, so that `npm test` can add up every suite's.
const { appendFileSync } = require('node:fs');
const { reporters } = require('mocha');

module.exports = class extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    runner.once('end', () =>
      appendFileSync(process.env.GREENLIGHT_TOTALS, `${JSON.stringify(runner.stats)}\n`),
    );
  }
};
