import { needs } from '../../support/toolchains.mjs';
import * as table from '../../verdict-cases/python.mjs';
import { play } from '../../verdict-cases/play.mjs';

describe('the verdict in Python', () => {
  needs('pytest');
  play(table);
});
