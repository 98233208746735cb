// What the panel asks about a cited place, and is told.
import type { Location } from './views';

export interface Citation extends Omit<Location, 'path'> {
  /** In prose, nothing marks where a path with spaces starts. So these are all that it could be, the longest first. */
  spellings: string[];
  /** The last line of a list such as `3, 7-9`. */
  furthest?: number;
}

export type Finding =
  | { problem: string }
  | {
      /** The one that exists. */
      spelling: string;
      /** Several, where the spelling is ambiguous. */
      paths: string[];
      /** Of the first of them. */
      label: string;
      preview?: { firstLine: number; text: string };
    };
