import { needs } from '../../support/toolchains.mjs';
import * as table from '../../verdict-cases/go.mjs';
import { play } from '../../verdict-cases/play.mjs';

describe('the verdict in Go', () => {
  needs('go');
  play(table);
});
