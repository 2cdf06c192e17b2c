import type { Value } from '../../model/value.js';
import { type Inserted, kindOf, Markup, type Output, type Piece, type Source } from '../runtime/data.js';
import { here, spend, spendText } from '../runtime/progress.js';
import { joined, str } from '../runtime/text.js';
import { errorAt } from '../syntax/site.js';

export function isSource(piece: Piece): piece is Source {
  return 'text' in piece;
}

export function sourcePiece(text: string): Source {
  return { text, site: here(), verbatim: false };
}

export function isText(value: Value): boolean {
  return value !== null && !Array.isArray(value) && !(value instanceof Map);
}

/** A printed value as text. */
export function textOf({ value, spelling, site }: Inserted): string {
  if (spelling !== undefined) return spelling;
  if (isText(value)) return str(value);
  const hint =
    value === null ? 'give it a value, or use "| default(…, true)"' : 'use "| tojson", "| toyaml" or "| join"';
  throw errorAt(site, `${site.label ?? 'this'} is ${kindOf(value)}, which cannot be part of a text`, hint);
}

/** The text that Jinja2 would have printed. */
export function outputText(output: Output): string {
  const parts = output.map((part) => {
    if (Array.isArray(part)) return outputText(part);
    return part instanceof Markup || isSource(part) ? part.text : textOf(part);
  });
  return joined(parts, '');
}

export function captured(output: Output): Markup {
  return new Markup(output, () => outputText(output));
}

/** A result that is `value` where it makes up a whole scalar, and `spelling` anywhere else. */
export function spelled(value: Value, spelling: string, details?: Partial<Inserted>): Markup {
  spendText(spelling.length);
  return new Markup([{ value, spelling, site: here(), ...details }], spelling);
}

export function piecesOf(output: Output, pieces: Piece[] = []): Piece[] {
  spend(output.length + 1);
  for (const part of output) {
    if (Array.isArray(part)) piecesOf(part, pieces);
    else if (part instanceof Markup) piecesOf(part.output, pieces);
    else if (!isSource(part) || part.text !== '') pieces.push(part);
  }
  return pieces;
}

export function sliceSource({ text, site, verbatim }: Source, start: number, end?: number): Source {
  return { text: text.slice(start, end), site: verbatim ? { ...site, offset: site.offset + start } : site, verbatim };
}
