import nunjucks from 'nunjucks/src/parser.js';
import { exactInteger } from '../../model/json.js';
import { MAX_SYNTAX_DEPTH } from '../runtime/limits.js';
import { float } from '../runtime/numbers.js';
import { RAW_HINT, type Token, tokenize, unquote } from './lexer.js';
import { type Arguments, literal, type Node, node } from './nodes.js';
import { errorAt, type SourceFile } from './site.js';

export const CONSTANTS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const COMPARISONS = ['==', '!=', '<', '<=', '>', '>='];
/** From the loosest to the tightest. In Jinja2 all of them group to the left, `**` included. */
const PRECEDENCE = [['+', '-'], ['~'], ['*', '/', '//', '%'], ['**']];

/** nunjucks' parser with Jinja2's expression grammar. */
export class ExpressionParser extends nunjucks.Parser {
  #depth = 0;

  constructor(readonly file: SourceFile) {
    const tokens = tokenize(file).values();
    super({ nextToken: () => tokens.next().value ?? null, tags: { VARIABLE_START: '{{', VARIABLE_END: '}}' } });
  }

  override fail(message: string): never {
    return this.failAt(this.peekToken() ?? { colno: this.file.text.length }, message);
  }

  protected failAt({ colno }: { colno: number }, message: string, hint?: string): never {
    throw errorAt({ file: this.file, offset: colno }, message, hint);
  }

  protected expected(wanted: string): never {
    const found = this.peekToken();
    const hint =
      found.value === '.' ? `this is Jinja2, not a Go template; ${RAW_HINT}` : 'mend the tag at or before this place';
    const shown = found.type === 'string' ? 'a string' : `"${found.value}"`;
    return this.failAt(found, `expected ${wanted}, found ${shown}`, hint);
  }

  protected sees(...operators: string[]): boolean {
    const { type, value } = this.peekToken();
    return type === 'operator' && operators.includes(value);
  }

  protected accept(operator: string): boolean {
    return this.skipValue('operator', operator);
  }

  protected require(word: string): void {
    if (!this.accept(word) && !this.skipSymbol(word)) this.expected(`"${word}"`);
  }

  protected name(): Token {
    return this.peekToken().type === 'symbol' ? this.nextToken() : this.expected('a name');
  }

  /** Items up to and including `closer`, with commas between them and perhaps after the last. */
  protected listUntil<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.accept(closer)) {
      items.push(item());
      if (!this.accept(',') && !this.sees(closer)) this.expected(`"," or "${closer}"`);
    }
    return items;
  }

  protected nested<T>(parse: () => T): T {
    if (++this.#depth > MAX_SYNTAX_DEPTH)
      this.fail(`this template is nested more than ${MAX_SYNTAX_DEPTH} levels deep`);
    const parsed = parse();
    this.#depth--;
    return parsed;
  }

  override advanceAfterVariableEnd(): void {
    if (!this.skip('variable-end')) this.expected('"}}"');
  }

  /** One item, or a tuple of several that needs no parentheses. */
  protected parseTuple(item = () => this.parseExpression()): Node {
    const first = item();
    if (!this.sees(',')) return first;
    const children = [first];
    while (this.accept(',') && !this.sees(')') && this.peekToken().type !== 'block-end') children.push(item());
    return node('Collection', first, { type: 'tuple', children });
  }

  override parseInlineIf(): Node {
    let body = this.nested(() => this.parseOr());
    while (this.skipSymbol('if')) {
      const cond = this.parseOr();
      const else_ = this.skipSymbol('else') ? this.parseInlineIf() : null;
      body = node('InlineIf', body, { cond, body, else_ });
    }
    return body;
  }

  /** nunjucks calls this for everything that binds tighter than `not`. */
  override parseIn(): Node {
    const first = this.#binary(0);
    const links = [];
    for (let operator = this.#comparison(); operator; operator = this.#comparison()) {
      links.push({ operator, operand: this.#binary(0) });
    }
    return links.length > 0 ? node('Compare', first, { first, links }) : first;
  }

  #comparison(): string | undefined {
    if (this.sees(...COMPARISONS)) return this.nextToken().value;
    if (this.skipSymbol('in')) return 'in';
    if (!this.skipSymbol('not')) return undefined;
    this.require('in');
    return 'not in';
  }

  #binary(level: number): Node {
    const operators = PRECEDENCE[level];
    if (!operators) return this.#filtered(this.#unary());
    let left = this.#binary(level + 1);
    while (this.sees(...operators)) {
      const token = this.nextToken();
      left = node('Binary', token, { operator: token.value, left, right: this.#binary(level + 1) });
    }
    return left;
  }

  #unary(): Node {
    if (!this.sees('-', '+')) return this.#postfix(this.#primary());
    const token = this.nextToken();
    return node('Unary', token, { operator: token.value, target: this.nested(() => this.#unary()) });
  }

  #primary(): Node {
    const token = this.peekToken();
    if (token.type === 'string') return literal(token, this.#strings());
    if (token.type === 'int' || token.type === 'float') return this.#number();
    if (token.type === 'symbol') {
      const constant = CONSTANTS.get(this.nextToken().value);
      return constant === undefined ? node('Symbol', token, { value: token.value }) : literal(token, constant);
    }
    if (this.accept('[')) {
      return node('Collection', token, { type: 'list', children: this.listUntil(']', () => this.parseExpression()) });
    }
    if (this.accept('{')) {
      return node('Collection', token, { type: 'dict', children: this.listUntil('}', () => this.#pair()) });
    }
    if (!this.accept('(')) this.expected('an expression');
    const inner = this.sees(')') ? node('Collection', token, { type: 'tuple', children: [] }) : this.parseTuple();
    this.require(')');
    return inner;
  }

  #strings(): string {
    let text = '';
    while (this.peekToken().type === 'string') text += unquote(this.nextToken(), this.file);
    return text;
  }

  #number(): Node {
    const token = this.nextToken();
    const digits = token.value.replaceAll('_', '');
    return literal(token, token.type === 'int' ? exactInteger(BigInt(digits)) : float(Number(digits)));
  }

  #pair(): Node {
    const key = this.parseExpression();
    this.require(':');
    return node('Array', key, { children: [key, this.parseExpression()] });
  }

  #postfix(start: Node): Node {
    for (let target = start; ; ) {
      if (this.accept('.')) target = node('LookupVal', start, { target, val: this.#attribute() });
      else if (this.accept('[')) target = this.#subscript(target);
      else if (this.sees('(')) target = node('FunCall', start, { callee: target, args: this.#arguments() });
      else return target;
    }
  }

  #attribute(): Node {
    if (this.peekToken().type === 'int') return this.#number();
    const name = this.name();
    return literal(name, name.value);
  }

  #subscript(target: Node): Node {
    const bound = () => (this.sees(':', ']') ? literal(target, null) : this.parseExpression());
    const first = this.sees(':') ? bound() : this.parseExpression();
    const bounds = [first];
    while (bounds.length < 3 && this.accept(':')) bounds.push(bound());
    this.require(']');
    return bounds.length > 1
      ? node('Slice', target, { target, bounds })
      : node('LookupVal', target, { target, val: first });
  }

  #arguments(): Arguments {
    const args: Arguments = { positional: [], keywords: [] };
    if (this.accept('(')) this.listUntil(')', () => this.#argument(args));
    return args;
  }

  #argument({ positional, keywords }: Arguments): void {
    const at = this.peekToken();
    const spread = this.sees('*', '**') && this.nextToken().value;
    const value = this.parseExpression();
    if (spread === '*') positional.push(node('Spread', at, { value, of: 'items' }));
    else if (spread) keywords.push(node('Spread', at, { value, of: 'entries' }));
    else if (value.typename === 'Symbol' && this.accept('=')) {
      keywords.push(node('Array', at, { children: [literal(at, value.value), this.parseExpression()] }));
    } else if (keywords.length > 0)
      this.failAt(at, 'an argument without a name follows a named one', 'move it forward');
    else positional.push(value);
  }

  #filtered(start: Node): Node {
    for (let subject = start; ; ) {
      if (this.accept('|')) subject = this.parseOneFilter(subject);
      else if (this.skipSymbol('is')) subject = this.#test(subject);
      else return subject;
    }
  }

  protected parseOneFilter(subject: Node): Node<'Filter'> {
    const name = this.name();
    return node('Filter', name, { name: name.value, subject, args: this.#arguments() });
  }

  #test(subject: Node): Node {
    const negated = this.skipSymbol('not');
    const name = this.name();
    const args = this.#seesBareArgument()
      ? { positional: [this.#postfix(this.#primary())], keywords: [] }
      : this.#arguments();
    const test = node('Is', name, { name: name.value, subject, args });
    return negated ? node('Not', name, { target: test }) : test;
  }

  #seesBareArgument(): boolean {
    const { type, value } = this.peekToken();
    if (type === 'symbol') return !['else', 'or', 'and', 'if'].includes(value);
    return type === 'string' || type === 'int' || type === 'float' || this.sees('[', '{');
  }
}
