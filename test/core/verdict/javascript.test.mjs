import { needs } from '../../support/toolchains.mjs';
import * as table from '../../verdict-cases/javascript.mjs';
import { play } from '../../verdict-cases/play.mjs';

describe('the verdict in JavaScript', () => {
  needs('javascript');
  play(table);
});
