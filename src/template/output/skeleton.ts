import type { Inserted, Piece } from '../runtime/data.js';
import { spendText } from '../runtime/progress.js';
import type { Site } from '../syntax/site.js';
import { isSource } from './markup.js';
import { type Form, formOf } from './placement.js';

/**
 * Stands for a printed value in the text that is parsed. No template or `safe` string can guess it, and it starts with
 * a letter that no backslash before it can make an escape of. A form and a number follow it.
 */
export const MARK = `z${Math.random().toString(36).slice(2, 12)}`;
const DIGITS = 7;
const BLANK = '_'.repeat(DIGITS);

const FORMS: Record<Form, string> = {
  scalar: `${MARK}s${BLANK}`,
  entries: `${MARK}e${BLANK}: ~`,
  items: `- ${MARK}i${BLANK}`,
};

export const TOKEN_LENGTH = FORMS.scalar.length;

export function token(index: number): string {
  return `${MARK}s${String(index).padStart(DIGITS, '0')}`;
}

const UNNUMBERED = new RegExp(`(${MARK}.)${BLANK}`, 'g');
export const TOKEN = new RegExp(
  `${MARK}s(\\d{${DIGITS}})|${MARK}e(\\d{${DIGITS}})(?:: ~)?|(?:- )?${MARK}i(\\d{${DIGITS}})`,
  'g',
);

/** A printed value in its place. */
export interface Slot extends Inserted {
  form: Form;
  /** The spaces and dashes that its line starts with. */
  margin: string;
  /** Nothing else comes before it on its line. */
  leads: boolean;
}

/** Gives the tokens of one document their numbers. Until then, equal documents have equal text wherever they stand. */
export function numbered(text: string): { text: string; slots: number } {
  let slots = 0;
  return { text: text.replace(UNNUMBERED, (_, head) => head + String(slots++).padStart(DIGITS, '0')), slots };
}

function endOfMargin(text: string, start: number): number {
  let end = start;
  while (end < text.length && (text[end] === ' ' || text[end] === '-')) end++;
  return end;
}

/** The output of a template as YAML text, with a token in place of each value. */
export class Skeleton {
  readonly text: string;
  readonly slots: Slot[] = [];
  readonly #pieces: Piece[];

  constructor(pieces: Piece[]) {
    this.#pieces = pieces;
    let text = '';
    let margin = '';
    let leads = true;
    for (let index = 0; index < pieces.length; index++) {
      const piece = pieces[index] as Piece;
      if (isSource(piece)) {
        text += piece.text;
        const lineStart = piece.text.lastIndexOf('\n') + 1;
        if (lineStart === 0 && !leads) continue;
        const end = endOfMargin(piece.text, lineStart);
        margin = (lineStart > 0 ? '' : margin) + piece.text.slice(lineStart, end);
        leads = end === piece.text.length;
      } else {
        const form = piece.role === 'yaml' && leads ? formOf(pieces, index, margin) : 'scalar';
        const { value, site, spelling, role, indent, separator, items } = piece;
        // Spelt out, as a spread of objects of so many shapes is several times slower.
        this.slots.push({ value, site, spelling, role, indent, separator, items, form, margin, leads });
        text += FORMS[form];
        leads = false;
      }
    }
    spendText(text.length);
    this.text = text;
  }

  /** The place in a template that printed the character at `offset`. */
  siteAt(offset: number): Site | undefined {
    let [rest, slot] = [offset, 0];
    for (const [index, piece] of this.#pieces.entries()) {
      const { length } = isSource(piece) ? piece.text : FORMS[(this.slots[slot++] as Slot).form];
      if (rest < length || index === this.#pieces.length - 1) {
        const { site } = piece;
        return isSource(piece) && piece.verbatim ? { ...site, offset: site.offset + Math.min(rest, length - 1) } : site;
      }
      rest -= length;
    }
    return undefined;
  }
}
