import { MAX_TOKENS, tooLarge } from '../runtime/limits.js';
import { errorAt, type SourceFile } from './site.js';

/** A token as nunjucks' parser takes it. `colno` holds the offset in the file, and `lineno` is unused. */
export interface Token {
  type: 'data' | `${'block' | 'variable'}-${'start' | 'end'}` | 'symbol' | 'string' | 'int' | 'float' | 'operator';
  value: string;
  lineno: 0;
  colno: number;
}

export const RAW_HINT = 'if this text is for another program, put it between {% raw %} and {% endraw %}';

const OPENER = /\{[{%#][-+]?/g;
const RAW = /\s*raw\s*(-?)%\}/y;
const END_RAW = /\{%([-+]?)\s*endraw\s*([-+]?)%\}/g;
const SPACE = /\s*/y;
const CLOSERS = { block: /[-+]?%\}/y, variable: /-?\}\}/y };
const WORDS: [Token['type'], RegExp][] = [
  ['symbol', /[\p{ID_Start}_]\p{ID_Continue}*/uy],
  ['float', /(?<!\.)\d+(?:_\d+)*(?:(?:\.\d+(?:_\d+)*)?e[-+]?\d+(?:_\d+)*|\.\d+(?:_\d+)*)/iy],
  ['int', /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy],
  ['string', /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'/sy],
  ['operator', /\/\/|\*\*|[=!<>]=|[-+*/%~[\](){}<>=.:|,]/y],
];

/**
 * Jinja2's lexical rules. nunjucks' own lexer differs in string escapes, numbers, `raw`, a stray `#}` and the `}}` that
 * ends a nested map. Whitespace control is applied here, so the parser sees only plain delimiters.
 */
class Lexer {
  readonly tokens: Token[] = [];
  #at = 0;

  constructor(readonly file: SourceFile) {}

  run(): void {
    for (let opener = this.#find(OPENER); opener; opener = this.#find(OPENER)) {
      this.#data(opener.index, opener[0].endsWith('-'));
      this.#at = opener.index + opener[0].length;
      if (opener[0][1] === '#') this.#comment(opener.index);
      else if (opener[0][1] === '{') this.#tag('variable', opener.index);
      else if (!this.#raw(opener.index)) this.#tag('block', opener.index);
    }
    this.#data(this.file.text.length, false);
  }

  #data(end: number, trimmed: boolean): void {
    const text = this.file.text.slice(this.#at, end);
    this.#add('data', trimmed ? text.trimEnd() : text, this.#at);
  }

  #comment(start: number): void {
    const end = this.file.text.indexOf('#}', this.#at);
    if (end < 0) this.#fail(start, 'this comment has no "#}"', RAW_HINT);
    const trims = end > this.#at && this.file.text[end - 1] === '-';
    this.#at = end + 2;
    if (trims) this.#take(SPACE);
  }

  #raw(start: number): boolean {
    const opener = this.#take(RAW);
    if (opener === undefined) return false;
    if (opener.endsWith('-%}')) this.#take(SPACE);
    const closer = this.#find(END_RAW) ?? this.#fail(start, 'this "raw" is never closed', 'add {% endraw %}');
    this.#data(closer.index, closer[1] === '-');
    this.#at = closer.index + closer[0].length;
    if (closer[2] === '-') this.#take(SPACE);
    return true;
  }

  #tag(kind: 'block' | 'variable', start: number): void {
    const [opener, closer] = kind === 'block' ? ['{%', '%}'] : ['{{', '}}'];
    this.#add(`${kind}-start`, opener, start);
    for (let braces = 0; ; ) {
      this.#take(SPACE);
      const at = this.#at;
      if (at === this.file.text.length) this.#fail(start, `this "${opener}" has no "${closer}"`, RAW_HINT);
      const end = braces > 0 ? undefined : this.#take(CLOSERS[kind]);
      if (end !== undefined) {
        this.#add(`${kind}-end`, closer, at);
        if (end.startsWith('-')) this.#take(SPACE);
        return;
      }
      const word = this.#word();
      if (word === '{') braces++;
      if (word === '}' && --braces < 0) this.#fail(at, 'unexpected "}"', `this tag ends with "${closer}"`);
    }
  }

  #word(): string {
    const at = this.#at;
    for (const [type, pattern] of WORDS) {
      const word = this.#take(pattern);
      if (word === undefined) continue;
      this.#add(type, word, at);
      return word;
    }
    if (/["']/.test(this.file.text.charAt(at))) this.#fail(at, 'this string is never closed', 'add the closing quote');
    return this.#fail(at, `unexpected "${this.file.text[at]}"`, RAW_HINT);
  }

  #find(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    return pattern.exec(this.file.text);
  }

  #take(pattern: RegExp): string | undefined {
    const text = this.#find(pattern)?.[0];
    this.#at += text?.length ?? 0;
    return text;
  }

  #add(type: Token['type'], value: string, colno: number): void {
    if (this.tokens.length >= MAX_TOKENS) throw tooLarge('this template', MAX_TOKENS, 'words and signs in tags');
    if (value !== '') this.tokens.push({ type, value, lineno: 0, colno });
  }

  #fail(offset: number, message: string, hint: string): never {
    throw errorAt({ file: this.file, offset }, message, hint);
  }
}

export function tokenize(file: SourceFile): Token[] {
  const lexer = new Lexer(file);
  lexer.run();
  return lexer.tokens;
}

const ESCAPE = /\\(?:([0-7]{1,3})|x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(00(?:0[\da-fA-F]|10)[\da-fA-F]{4})|(.))/gs;
const ESCAPED = new Map(Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\n': '' }));

/** The text of a string token under Python's escapes, in which an unknown one keeps its backslash. */
export function unquote(token: Token, file: SourceFile): string {
  return token.value.slice(1, -1).replace(ESCAPE, (whole, octal, x, u, wide, char) => {
    if (char === undefined) return String.fromCodePoint(Number(octal ? `0o${octal}` : `0x${x ?? u ?? wide}`));
    if ('xuUN'.includes(char)) {
      throw errorAt({ file, offset: token.colno }, `this string has an invalid "\\${char}"`, 'double the backslash');
    }
    return ESCAPED.get(char) ?? ('\\\'"'.includes(char) ? char : whole);
  });
}
