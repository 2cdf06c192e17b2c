import { isUnknown } from '../../model/value.js';
import type { Inserted, Piece } from '../runtime/data.js';
import { spend } from '../runtime/progress.js';
import { errorAt } from '../syntax/site.js';
import { isSource } from './markup.js';

/** A map from `toyaml` on a line of its own joins the entries around it, and a list joins the items around it. */
export type Form = 'scalar' | 'entries' | 'items';

const NEAR_PIECES = 100;
const NEAR_CHARACTERS = 2000;

/** The form for the result of `toyaml` at `index`, which has only `margin` before it on its line. */
export function formOf(pieces: Piece[], index: number, margin: string): Form {
  const [{ value }, next] = [pieces[index] as Inserted, pieces[index + 1]];
  const endsLine = !next || (isSource(next) && /^ *(\n|$| #)/.test(next.text));
  if (!endsLine || !/^ *(- +)*$/.test(margin)) return 'scalar';
  if (isUnknown(value)) return margin.includes('-') ? 'scalar' : formOfNeighbours(pieces, index, margin);
  if (!(value instanceof Map)) return Array.isArray(value) ? 'items' : 'scalar';
  checkParent(pieces, index);
  return 'entries';
}

/** Refuses a map that directly follows a key with no value, and does not start to the right of it. */
function checkParent(pieces: Piece[], index: number): void {
  const before = pieces[index - 1];
  if (!before || !isSource(before)) return;
  const text = (index === 1 ? '\n' : '') + before.text.slice(-NEAR_CHARACTERS);
  const [, key, margin] = /\n([ -]*)[^\s#-][^\n#]*: *\n( *)$/.exec(text) ?? [];
  if (key === undefined || margin === undefined || margin.length > key.length) return;
  const hint = `indent the tag by ${key.length + 2} spaces, or write "key: {{ value }}"`;
  throw errorAt((pieces[index] as Inserted).site, 'this YAML would stand beside the key above it, not under it', hint);
}

/** An unknown value may be a map or a list. It takes the form of the lines that start in its column. */
function formOfNeighbours(pieces: Piece[], index: number, margin: string): Form {
  spend(NEAR_PIECES * 2);
  const textOf = (from: number, to: number) => {
    return pieces.slice(Math.max(0, from), to).reduce((text, piece) => text + (isSource(piece) ? piece.text : 'x'), '');
  };
  const isContent = (line: string) => /^ *[^ #]/.test(line);
  const above = textOf(index - NEAR_PIECES, index)
    .slice(-NEAR_CHARACTERS)
    .split('\n')
    .slice(0, -1)
    .filter(isContent);
  const below = textOf(index + 1, index + NEAR_PIECES)
    .slice(0, NEAR_CHARACTERS)
    .split('\n')
    .slice(1)
    .filter(isContent);
  const isOuter = (line: string) => !line.startsWith(`${margin} `);
  const sibling = [above.findLast(isOuter), below.find(isOuter)].find(
    (line) => line?.startsWith(margin) && !line.startsWith('---'),
  );
  if (sibling === undefined) return 'scalar';
  // Only a list may start in the column of its key.
  const isKey = sibling === above.at(-1) && sibling.trimEnd().endsWith(':');
  return isKey || sibling.startsWith(`${margin}- `) ? 'items' : 'entries';
}
