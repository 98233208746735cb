import { cargo } from './cargo';
import { go } from './go';
import { javascript } from './javascript';
import { junit } from './junit';
import { maven } from './maven';
import type { Runner } from './runner';

export const RUNNERS: Runner[] = [javascript, go, cargo, maven, junit];
