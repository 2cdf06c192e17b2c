import { memo } from '../../model/memo.js';
import { type Data, type Inserted, Markup, type Piece, type Source } from '../runtime/data.js';
import { MAX_LIST_LENGTH } from '../runtime/limits.js';
import { here, spend, spendItems, spendText } from '../runtime/progress.js';
import { joined, toValue } from '../runtime/text.js';
import { isSource, outputText, piecesOf, sliceSource, sourcePiece, textOf } from './markup.js';

// The filters that move text about without turning data into source, or source into data.

function linesOf(text: string): string[] {
  const lines = text.split(/\r\n|\r|\n/, MAX_LIST_LENGTH + 1);
  spendItems(lines.length, 6);
  return lines;
}

export interface Indentation {
  pad: string;
  first: boolean;
  blank: boolean;
}

export function indentText(text: string, { pad, first, blank }: Indentation): string {
  const lines = linesOf(text);
  spendText(text.length + lines.length * pad.length);
  return lines.map((line, index) => ((index === 0 ? first : blank || line !== '') ? pad + line : line)).join('\n');
}

/**
 * A string with each line as data, and its line breaks as source. So are the spaces that start a later line, which
 * keep it from being folded. Those of a blank line, or before any text, would be lost: only `margin` of them are.
 */
function asLines(text: string, margin = 0): Markup {
  const lines = linesOf(text);
  const firstText = lines.findIndex((line) => line.trim() !== '');
  const pieces = lines.flatMap((line, index): Piece[] => {
    const spaces = index === 0 ? 0 : line.search(/[^ ]|$/);
    const lead = index > firstText && spaces < line.length ? spaces : Math.min(margin, spaces);
    const value = line.slice(lead);
    const data: Piece[] = value === '' ? [] : [{ value, site: here(), role: lines.length > 1 ? 'line' : 'whole' }];
    return index === 0 ? data : [sourcePiece(`\n${' '.repeat(lead)}`), ...data];
  });
  return new Markup(pieces, text);
}

/** Text into which `join` or `replace` put `glue`. In plain Jinja2 that is a way to indent, or to write a list. */
export function glued(text: string, glue: string, items?: Inserted['items']): string | Markup {
  const margin = /\n( +)/.exec(glue)?.[1];
  if (margin) return asLines(text, margin.length);
  return /,|\n-/.test(glue) ? new Markup([{ value: text, site: here(), separator: glue, items }], text) : text;
}

/** For a list that `map` made, the results as they were before the list stored them as plain strings. */
export const mappedItems = new WeakMap<Data[], Data[]>();

/** The items of `list` with `glue` between them. `texts` are those items as text. */
export function joinItems(list: Data, items: Data[], texts: string[], glue: string): string | Markup {
  const results = Array.isArray(list) ? mappedItems.get(list) : undefined;
  const toItem = (item: Data, index: number) => {
    const result = results?.[index];
    const [only, more] = result instanceof Markup && result.text === item ? piecesOf(result.output) : [];
    if (only && !more && !isSource(only)) return only.value;
    // Nothing tells whether its quotes are meant as YAML or as data.
    return typeof item === 'string' && /^["'[{]/.test(item) ? undefined : toValue(item);
  };
  const values = () => {
    const all = items.map(toItem);
    return all.every((value) => value !== undefined) ? all : undefined;
  };
  return glued(joined(texts, glue), glue, { texts, values });
}

function isBareString(piece: Piece): piece is Inserted & { value: string } {
  return !isSource(piece) && typeof piece.value === 'string' && piece.spelling === undefined;
}

/** True if `indent` moves the later lines of `piece` with those around it. */
function moves(piece: Inserted, isFirst: boolean): boolean {
  if (piece.spelling !== undefined) return isFirst || piece.indent !== undefined;
  return typeof piece.value === 'string' && piece.value.includes('\n');
}

const knownLines = new WeakMap<Source, Source[]>();

/** Cuts source at its line breaks, which become pieces of their own. */
function splitLines(source: Source): Source[] {
  return memo(knownLines, source, () =>
    Array.from(source.text.matchAll(/\n|[^\n]+/g), ({ 0: text, index }) => {
      spend(8);
      return sliceSource(source, index, index + text.length);
    }),
  );
}

function isBreak(piece: Piece | undefined): boolean {
  return piece !== undefined && isSource(piece) && piece.text === '\n';
}

export function indent(subject: string | Markup, indentation: Indentation): Markup {
  const { pad, first, blank } = indentation;
  const markup = typeof subject === 'string' ? asLines(subject) : subject;
  const parts = piecesOf(markup.output);
  // A block that printed one string and nothing else is that string.
  if (markup === subject && parts.length === 1 && parts.every(isBareString)) return indent(markup.text, indentation);
  // Only spaces may become source: any other padding could be data.
  const padding: Piece = /^ *$/.test(pad) ? sourcePiece(pad) : { value: pad, site: here() };
  const pieces: Piece[] = first ? [padding] : [];
  let previous: Piece | undefined;
  const add = (piece: Piece) => {
    if (isBreak(previous) && (blank || !isBreak(piece))) pieces.push(padding);
    pieces.push(
      !isSource(piece) && moves(piece, !previous) ? { ...piece, indent: (piece.indent ?? 0) + pad.length } : piece,
    );
    previous = piece;
  };
  for (const piece of parts) {
    if (isSource(piece) && piece.text.includes('\n')) splitLines(piece).forEach(add);
    else add(piece);
  }
  if (blank && isBreak(previous)) pieces.push(padding);
  spend(pieces.length);
  return new Markup(pieces, () => indentText(markup.text, indentation));
}

/** Takes whitespace off one end of `pieces`. Data is trimmed too, unless it is a value inside YAML. */
function trimEdge(pieces: Piece[], side: 'trimStart' | 'trimEnd', keepsData: boolean): void {
  if (side === 'trimStart') pieces.reverse();
  for (let piece = pieces.pop(); piece; piece = pieces.pop()) {
    let rest: Piece | undefined = piece;
    if (isSource(piece)) {
      const { length } = piece.text[side]();
      const start = side === 'trimStart' ? piece.text.length - length : 0;
      rest = length === 0 ? undefined : sliceSource(piece, start, start + length);
    } else if (isBareString(piece) && !keepsData) {
      const value = piece.value[side]();
      rest = value === '' && pieces.length > 0 ? undefined : { ...piece, value };
    }
    if (rest) {
      pieces.push(rest);
      break;
    }
  }
  if (side === 'trimStart') pieces.reverse();
}

/** True if the source in `markup` looks like entries or items, and not like the pieces of one text. */
export function isYaml({ output }: Markup): boolean {
  return piecesOf(output).some((piece) => isSource(piece) && /:\s|^\s*- |\n *- /.test(piece.text));
}

export function trim(markup: Markup): Markup {
  const pieces = piecesOf(markup.output);
  const keepsData = isYaml(markup);
  trimEdge(pieces, 'trimStart', keepsData);
  trimEdge(pieces, 'trimEnd', keepsData);
  return new Markup(pieces, () => markup.text.trim());
}

/**
 * The block `markup` after `change`, made piece by piece so that its source stays source.
 * Undefined unless that gives `text`, which is the change of the whole.
 */
export function rewritten(markup: Markup, text: string, change: (text: string) => string): Markup | undefined {
  const pieces = piecesOf(markup.output);
  if (pieces.every(isSource)) return safe(text);
  const changed = pieces.map((piece): Piece => {
    const before = isSource(piece) ? piece.text : textOf(piece);
    const after = change(before);
    if (after === before) return piece;
    if (isSource(piece)) return { ...piece, text: after, verbatim: false };
    // A changed `toyaml` has no value any more, and its lines would read as one string.
    const role = piece.role === 'yaml' ? 'line' : piece.role;
    return { value: after, site: piece.site, role, separator: piece.separator };
  });
  return outputText(changed) === text ? new Markup(changed, text) : undefined;
}

/** Makes a string source. Values that a macro or a block printed stay data. */
export function safe(subject: string | Markup): Markup {
  const asSource = (text: string) => sourcePiece(text.replaceAll('\r\n', '\n'));
  if (typeof subject === 'string') return new Markup([asSource(subject)], subject);
  const pieces = piecesOf(subject.output).map((piece) => {
    const isString =
      !isSource(piece) && (piece.role === 'line' || piece.role === 'whole' || piece.separator !== undefined);
    return isString ? asSource(String(piece.value)) : piece;
  });
  return new Markup(pieces, () => subject.text);
}
