import { spend } from '../runtime/progress.js';
import { characters } from '../runtime/text.js';
import { matchesIn } from './strings.js';

export interface Wrapping {
  width: number;
  breakLongWords: boolean;
  breakOnHyphens: boolean;
}

const LETTER = '[\\p{L}_]';
const WORD = '[\\p{L}\\p{N}_]';
const WORD_END = `[\\p{L}\\p{N}_!"'&.,?]`;
/** After the hyphen of a compound word, and on both sides of a dash that is written `--`. */
const HYPHENATION = new RegExp(
  `(?<=${LETTER}-?${LETTER}-)(?=${LETTER}-?${LETTER})|(?<=${WORD_END})(?=--+${WORD})|(?=${WORD})(?<=${WORD_END}--+)`,
  'u',
);

const isSpace = (chunk: string[] | undefined) => chunk?.every((char) => char.trim() === '') ?? false;

/** Where a word that is longer than a line is cut. */
function cutAt(word: string[], room: number, { breakOnHyphens }: Wrapping): number {
  const hyphen = breakOnHyphens && room > 0 ? word.lastIndexOf('-', room - 1) : -1;
  return hyphen > 0 && word.slice(0, hyphen).some((char) => char !== '-') ? hyphen + 1 : room;
}

/** Takes one line off `chunks`, which are in reverse order. */
function takeLine(chunks: string[][], wrapping: Wrapping): string {
  const line: string[][] = [];
  let room = wrapping.width;
  for (let chunk = chunks.at(-1); chunk && chunk.length <= room; chunk = chunks.at(-1)) {
    room -= chunk.length;
    line.push(chunk);
    chunks.pop();
  }
  const next = chunks.at(-1);
  if (next && next.length > wrapping.width) {
    spend(next.length / 16);
    if (wrapping.breakLongWords) line.push(next.splice(0, cutAt(next, room, wrapping)));
    else if (line.length === 0) line.push(chunks.pop() ?? []);
  }
  if (isSpace(line.at(-1))) line.pop();
  return line.flat().join('');
}

/** The lines that Python's `textwrap` makes of one paragraph. */
export function wrap(paragraph: string, wrapping: Wrapping): string[] {
  const words = matchesIn(paragraph, /[\t ]+|[^\t ]+/g).map(([word]) => word);
  const chunks = words
    .flatMap((word) => (wrapping.breakOnHyphens ? word.split(HYPHENATION) : word))
    .map(characters)
    .reverse();
  const lines: string[] = [];
  while (chunks.length > 0) {
    if (lines.length > 0 && isSpace(chunks.at(-1))) chunks.pop();
    const line = takeLine(chunks, wrapping);
    if (line !== '') lines.push(line);
  }
  return lines;
}
