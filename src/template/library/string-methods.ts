import { NylError } from '../../model/errors.js';
import { once } from '../../model/memo.js';
import { glued, joinItems } from '../output/layout.js';
import { itemsOf } from '../runtime/access.js';
import { type Builtin, strict, variadic } from '../runtime/builtin.js';
import { asDict, asString, type Data, type Plain, Tuple, truthy, tuple } from '../runtime/data.js';
import { braceFormat } from '../runtime/format.js';
import { asInteger } from '../runtime/numbers.js';
import { codePoints, sliceText } from '../runtime/text.js';
import {
  capitalize,
  isLower,
  isUpper,
  justify,
  replace,
  replaceEach,
  type Sides,
  SPACE,
  split,
  splitFromEnd,
  splitLines,
  strip,
} from './strings.js';

const method = strict<string>;

export const optionalString = (value: Data) => (value === null ? null : asString(value));

const stripper = (sides: Sides) => method('chars?', (text, chars = null) => strip(text, optionalString(chars), sides));

const justifier = (sides: Sides) =>
  method('width fillchar?', (text, width, fill = ' ') => justify(text, asInteger(width), asString(fill), sides));

const splitter = (cut: typeof split) =>
  method('sep? maxsplit?', (text, separator = null, limit = -1) =>
    cut(text, optionalString(separator), asInteger(limit)),
  );

const consistsOf = (characterClass: string) => {
  const other = once(() => new RegExp(`[^${characterClass}]`, 'u'));
  return method('', (text) => text !== '' && !other().test(text));
};

/** The part of `text` that a search is confined to, and where it starts. Null if it starts past its end. */
function span(text: string, start: Plain = null, end: Plain = null): { part: string; offset: number } | null {
  const { length } = codePoints(text);
  const [from, to] = [asInteger(start ?? 0), asInteger(end ?? length)].map((at) =>
    at < 0 ? Math.max(0, at + length) : at,
  );
  return (from as number) > Math.min(length, to as number)
    ? null
    : { part: sliceText(text, from, to), offset: from as number };
}

function finder(direction: 'indexOf' | 'lastIndexOf', absent: () => number) {
  return method('sub start? end?', (text, sub, start, end) => {
    const within = span(text, start, end);
    const index = within?.part[direction](asString(sub)) ?? -1;
    return !within || index < 0 ? absent() : within.offset + codePoints(within.part.slice(0, index)).length;
  });
}

function notFound(): never {
  throw new NylError('this text does not hold what is looked for', { hint: 'test with "in" first, or use "find"' });
}

function affixTest(test: 'startsWith' | 'endsWith') {
  return method('affix start? end?', (text, affix, start, end) => {
    const within = span(text, start, end);
    return (affix instanceof Tuple ? affix : [affix]).map(asString).some((each) => within?.part[test](each));
  });
}

function count(text: string, sub: Plain, start?: Plain, end?: Plain): number {
  const within = span(text, start, end);
  if (!within) return 0;
  return sub === '' ? codePoints(within.part).length + 1 : split(within.part, asString(sub), -1).length - 1;
}

function partitioner(cut: typeof split, whole: (text: string) => string[]) {
  return method('sep', (text, separator) => {
    const [head = '', tail] = cut(text, asString(separator), 1);
    return tuple(tail === undefined ? whole(text) : [head, separator, tail]);
  });
}

function zfill(text: string, width: Plain): string {
  const sign = /^[-+]?/.exec(text)?.[0] ?? '';
  return sign + justify(text.slice(sign.length), asInteger(width) - sign.length, '0', 'start');
}

const title = (text: string) => replaceEach(text, /\p{Cased}+/gu, capitalize);
const swapped = (char: string) => (isUpper(char) ? char.toLowerCase() : char.toUpperCase());

/** In plain Jinja2, replacing line breaks is a way to indent. */
export function replaced(text: string, old: string, replacement: string, limit: number): Data {
  const result = replace(text, old, replacement, limit);
  return old === '\n' && replacement.includes('\n') ? glued(result, replacement) : result;
}

export const STRING_METHODS: Record<string, Builtin<string>> = {
  upper: method('', (text) => text.toUpperCase()),
  lower: method('', (text) => text.toLowerCase()),
  casefold: method('', (text) => text.toUpperCase().toLowerCase().replaceAll('ς', 'σ')),
  swapcase: method('', (text) => replaceEach(text, /\p{Cased}/gu, swapped)),
  capitalize: method('', capitalize),
  title: method('', title),
  strip: stripper('both'),
  lstrip: stripper('start'),
  rstrip: stripper('end'),
  center: justifier('both'),
  ljust: justifier('end'),
  rjust: justifier('start'),
  zfill: method('width', zfill),
  split: splitter(split),
  rsplit: splitter(splitFromEnd),
  splitlines: method('keepends?', (text, keepEnds = false) => splitLines(text, truthy(keepEnds))),
  partition: partitioner(split, (text) => [text, '', '']),
  rpartition: partitioner(splitFromEnd, (text) => ['', '', text]),
  join: method('iterable', (glue, list) => {
    const texts = itemsOf(list).map(asString);
    return joinItems(list, texts, texts, glue);
  }),
  replace: method('old new count?', (text, old, replacement, limit = -1) =>
    replaced(text, asString(old), asString(replacement), asInteger(limit)),
  ),
  removeprefix: method('prefix', (text, prefix) =>
    text.startsWith(asString(prefix)) ? text.slice(asString(prefix).length) : text,
  ),
  removesuffix: method('suffix', (text, suffix) =>
    text.endsWith(asString(suffix)) ? text.slice(0, text.length - asString(suffix).length) : text,
  ),
  startswith: affixTest('startsWith'),
  endswith: affixTest('endsWith'),
  find: finder('indexOf', () => -1),
  rfind: finder('lastIndexOf', () => -1),
  index: finder('indexOf', notFound),
  rindex: finder('lastIndexOf', notFound),
  count: method('sub start? end?', count),
  format: variadic(braceFormat),
  format_map: method('mapping', (text, mapping) => braceFormat(text, [], asDict(mapping))),
  isalpha: consistsOf('\\p{L}'),
  isalnum: consistsOf('\\p{L}\\p{N}'),
  isdecimal: consistsOf('\\p{Nd}'),
  isdigit: consistsOf('\\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨'),
  isnumeric: consistsOf('\\p{N}'),
  isspace: consistsOf(SPACE),
  isascii: method('', (text) => !/\P{ASCII}/u.test(text)),
  isidentifier: method('', (text) => /^[\p{XID_Start}_]/u.test(text) && !/\P{XID_Continue}/u.test(text)),
  islower: method('', isLower),
  isupper: method('', isUpper),
  istitle: method('', (text) => /\p{Cased}/u.test(text) && title(text) === text),
};
