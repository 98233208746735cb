import { cargo } from './cargo';
import { go } from './go';
import { javascript } from './javascript';
import { junit } from './junit';
import { maven } from './maven';
import { python } from './python';
import type { Runner } from './runner';

/** `junit` is last, since it leaves out what the others have reported. */
export const RUNNERS: Runner[] = [javascript, python, go, cargo, maven, junit];
