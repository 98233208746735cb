import { needs } from '../../support/toolchains.mjs';
import * as table from '../../verdict-cases/rust.mjs';
import { play } from '../../verdict-cases/play.mjs';

describe('the verdict in Rust', () => {
  needs('cargo');
  play(table);
});
