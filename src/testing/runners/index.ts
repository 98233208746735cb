import { cargo } from './cargo';
import { go } from './go';
import { javascript } from './javascript';
import type { Runner } from './runner';

