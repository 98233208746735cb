import { javascript } from './javascript';
import { python } from './python';
import type { Runner } from './runner';

export const RUNNERS: Runner[] = [javascript, python];
