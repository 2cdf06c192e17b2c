import { readPlain } from '../../model/yaml/read.js';
import { here, spend } from '../runtime/progress.js';
import { MARK, type Slot, TOKEN_LENGTH, token } from './skeleton.js';

const WORD = `(?![\\w./:@=+-]*${MARK})[\\w./:@=+-]+(?<!:)`;

/**
 * A simple value, such as the words that end `name: my shop` or `- "1.2"`. Wherever this matches, also in a comment or
 * a longer scalar, YAML reads each of its characters as it reads those of a token.
 */
const LITERAL = new RegExp(`(?<=[:-] ["']?)(?=\\w|\\.{0,2}/)${WORD}(?: (?=\\w)${WORD}){0,20}(?=["']?[\\n,}\\]])`, 'g');

/**
 * Takes the simple values out of a document, as if they had been printed, so that documents that were written out one
 * by one share a parse as those from a loop do. Their tokens are numbered from `first`.
 */
export function liftLiterals(text: string, first: number): { shape: string; literals: Slot[] } {
  const literals: Slot[] = [];
  const site = here();
  const shape = text.replace(LITERAL, (spelling) => {
    spend(8);
    const slot = { value: readPlain(spelling), spelling, site, form: 'scalar', margin: '', leads: false } as const;
    return token(first + literals.push(slot) - 1);
  });
  return { shape, literals };
}

/** The offset in `text` of what stands at `offset` in its shape. */
export function offsetBeforeLifting(text: string, offset: number): number {
  let growth = 0;
  for (const { 0: literal, index } of text.matchAll(LITERAL)) {
    if (offset - growth < index + TOKEN_LENGTH) return Math.min(offset - growth, index);
    growth += TOKEN_LENGTH - literal.length;
  }
  return offset - growth;
}
