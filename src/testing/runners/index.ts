import { javascript } from './javascript';
import type { Runner } from './runner';

export const RUNNERS: Runner[] = [javascript];
