import { NylError } from '../../model/errors.js';
import { SPACE } from './strings.js';

const WORD = '\\p{L}\\p{N}_';
const BOUNDARY = `(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}])`;
/** Python's classes cover all of Unicode. These are the forms that can stand inside brackets. */
const MEMBERS: Record<string, string> = {
  d: '\\p{Nd}',
  D: '\\P{Nd}',
  w: WORD,
  s: SPACE,
  S: '\\S',
  W: '\\W',
  a: '\\x07',
};
const ESCAPES: Record<string, string> = {
  w: `[${WORD}]`,
  W: `[^${WORD}]`,
  s: `[${SPACE}]`,
  S: `[^${SPACE}]`,
  A: '(?<![^])',
  Z: '(?![^])',
  b: `(?:${BOUNDARY})`,
  B: `(?!${BOUNDARY})`,
};
const SYNTAX = /\\.|\[\^?\]?(?:\\.|[^\\\]])*\]|\(\?P<|\(\?P=\w+\)|\{(?:\d+,?\d*|,\d*)\}|[.^${}\]]/gsu;

function invalid(): NylError {
  return new NylError('this regular expression is invalid, or uses syntax that is not implemented', {
    hint: 'write it as for Python, without verbose mode, POSIX classes, atomic groups or flags in the middle',
  });
}

function escaped(char: string, inBrackets: boolean): string {
  if (/[pPkc]/.test(char)) throw invalid();
  const known = (inBrackets ? undefined : ESCAPES[char]) ?? MEMBERS[char];
  return known ?? (/[\da-zA-Z]/.test(char) ? `\\${char}` : `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

function brackets(token: string): string {
  if (/\[:\w+:\]$/.test(token)) throw invalid();
  return `[${token.slice(1, -1).replace(/\\(.)|\]/gsu, (_, char = ']') => escaped(char, true))}]`;
}

function translate(token: string, flags: string): string {
  if (token.startsWith('\\')) return escaped(token.slice(1), false);
  if (token.startsWith('[')) return brackets(token);
  if (token.startsWith('(')) return token === '(?P<' ? '(?<' : `\\k<${token.slice(4, -1)}>`;
  if (token === '.') return flags.includes('s') ? '[^]' : '[^\\n]';
  if (token === '^') return flags.includes('m') ? '(?<![^\\n])' : '^';
  if (token === '$') return flags.includes('m') ? '(?![^\\n])' : '(?=\\n?$)';
  return token.length === 1 ? `\\${token}` : token.replace('{,', '{0,');
}

/** A pattern in Python's syntax as a global `RegExp`. `flags` holds any of Python's `i`, `m` and `s`. */
export function toRegExp(pattern: string, flags: string): RegExp {
  const [prefix = '', inline = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const all = flags + inline;
  const source = pattern.slice(prefix.length).replace(SYNTAX, (token) => translate(token, all));
  try {
    return new RegExp(source, all.includes('i') ? 'giu' : 'gu');
  } catch {
    throw invalid();
  }
}
