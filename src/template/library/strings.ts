import { NylError } from '../../model/errors.js';
import { spend, spendItems, spendText } from '../runtime/progress.js';
import { characters, codePoints, repeated } from '../runtime/text.js';

// Python's string operations, which filters and methods share.

/** Python's whitespace, as the inside of a character class. */
export const SPACE = '\\t-\\r\\x1c-\\x20\\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000';
const IS_SPACE = new RegExp(`[${SPACE}]`);
const WORDS = new RegExp(`[^${SPACE}]+`, 'g');
const BREAKS = '\\n-\\r\\x1c-\\x1e\\x85\\u2028\\u2029';
const LINES = new RegExp(`([^${BREAKS}]*)(?:\\r\\n|[${BREAKS}]|$)`, 'g');

export type Sides = 'start' | 'end' | 'both';

export function strip(text: string, chars: string | null, sides: Sides): string {
  const points = codePoints(text);
  const unwanted = chars === null ? undefined : new Set(characters(chars));
  const strips = (char = '') => unwanted?.has(char) ?? IS_SPACE.test(char);
  let [start, end] = [0, points.length];
  while (sides !== 'end' && start < end && strips(points[start])) start++;
  while (sides !== 'start' && start < end && strips(points[end - 1])) end--;
  const kept = points.slice(start, end);
  return typeof kept === 'string' ? kept : kept.join('');
}

export function capitalize(text: string): string {
  const [first = ''] = text;
  return first.toUpperCase() + text.slice(first.length).toLowerCase();
}

/** Each match is counted as it is found, so that a text of nothing but matches is refused before it fills memory. */
export function matchesIn(text: string, pattern: RegExp): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  for (const match of text.matchAll(pattern)) spendItems(matches.push(match), 0);
  spend(matches.length * 8);
  return matches;
}

export function replaceEach(text: string, pattern: RegExp, change: (match: string) => string): string {
  return text.replace(pattern, (match) => {
    spend(6);
    return change(match);
  });
}

/** Splits at most `limit` times; a negative limit is none. Without a separator, runs of whitespace split. */
export function split(text: string, separator: string | null, limit: number): string[] {
  if (separator === '') throw new NylError('the separator is empty', { hint: 'use "| list" to get the characters' });
  if (separator === null) {
    const words = matchesIn(text, WORDS);
    const rest = words[limit];
    const parts = words.slice(0, rest && limit).map(([word]) => word);
    return rest ? [...parts, text.slice(rest.index)] : parts;
  }
  const parts: string[] = [];
  let start = 0;
  for (let end = text.indexOf(separator); end >= 0 && parts.length !== limit; end = text.indexOf(separator, start)) {
    spendItems(parts.push(text.slice(start, end)), 0);
    start = end + separator.length;
  }
  spend(parts.length * 2);
  return [...parts, text.slice(start)];
}

export function reversed(text: string): string {
  return characters(text).reverse().join('');
}

export function splitFromEnd(text: string, separator: string | null, limit: number): string[] {
  return split(reversed(text), separator && reversed(separator), limit)
    .map(reversed)
    .reverse();
}

export function splitLines(text: string, keepEnds: boolean): string[] {
  return matchesIn(text, LINES)
    .slice(0, -1)
    .map(([whole, line = '']) => (keepEnds ? whole : line));
}

export function replace(text: string, old: string, replacement: string, limit: number): string {
  const parts = old === '' ? gaps(text, limit) : split(text, old, limit);
  spendText(text.length + (parts.length - 1) * replacement.length);
  return parts.join(replacement);
}

/** An empty string is found before each character and at the end. */
function gaps(text: string, limit: number): string[] {
  const parts = ['', ...characters(text), ''];
  return limit < 0 || limit >= parts.length ? parts : [...parts.slice(0, limit), parts.slice(limit).join('')];
}

export function justify(text: string, width: number, fill: string, sides: Sides): string {
  if (codePoints(fill).length !== 1) throw new NylError('the fill must be one character', { hint: 'shorten it' });
  const missing = Math.max(0, width - codePoints(text).length);
  const before = { start: missing, end: 0, both: Math.floor(missing / 2) + (missing & width & 1) }[sides];
  return repeated(fill, before) + text + repeated(fill, missing - before);
}

export function isLower(text: string): boolean {
  return /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
}

export function isUpper(text: string): boolean {
  return /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);
}
