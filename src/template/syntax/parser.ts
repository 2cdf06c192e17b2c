import { suggestion } from '../../model/suggest.js';
import { CONSTANTS, ExpressionParser } from './expression-parser.js';
import type { Token } from './lexer.js';
import { literal, type Node, node, type Parameter, type Target } from './nodes.js';

/** nunjucks' parser with Jinja2's statements. The tags that only nunjucks has are refused. */
export class Parser extends ExpressionParser {
  readonly #open: Token[] = [];

  /** These start at the tag's name. */
  readonly #stock = new Map<string, () => Node>([
    ['if', () => this.parseIf()],
    ['extends', () => this.parseExtends()],
  ]);

  /** These start after it. */
  readonly #added = new Map<string, (tag: Token) => Node>([
    ['for', (tag) => this.#for(tag)],
    ['break', (tag) => this.#ended(node('Jump', tag, { keyword: 'break' }))],
    ['continue', (tag) => this.#ended(node('Jump', tag, { keyword: 'continue' }))],
    ['set', (tag) => this.#set(tag)],
    ['with', (tag) => this.#with(tag)],
    ['do', (tag) => this.#ended(node('Do', tag, { value: this.parseTuple() }))],
    ['print', (tag) => this.#ended(node('Output', tag, { children: [this.parseExpression()] }))],
    ['macro', (tag) => this.#macro(tag)],
    ['call', (tag) => this.#call(tag)],
    ['filter', (tag) => node('Output', tag, { children: [this.#capture(tag, true)] })],
    ['autoescape', (tag) => this.#autoescape(tag)],
    ['block', (tag) => this.#block(tag)],
    ['include', (tag) => this.#include(tag)],
    ['import', (tag) => this.#import(tag)],
    ['from', (tag) => this.#from(tag)],
  ]);

  override parseStatement(): Node | null {
    const tag = this.peekToken();
    if (tag.type !== 'symbol') this.expected('the name of a tag');
    if (this.breakOnBlocks?.includes(tag.value)) return null;
    this.#open.push(tag);
    const statement = this.nested(
      () => this.#stock.get(tag.value)?.() ?? this.#added.get(tag.value)?.(this.nextToken()),
    );
    this.#open.pop();
    return statement ?? this.#unknown(tag);
  }

  #unknown(tag: Token): never {
    const open = this.#open.at(-1)?.value;
    if (!/^(end|else$|elif$)/.test(tag.value)) {
      const known = [...this.#stock.keys(), ...this.#added.keys(), 'raw', ...(this.breakOnBlocks ?? [])];
      this.failAt(tag, `there is no tag "${tag.value}"`, suggestion(tag.value, known));
    }
    this.failAt(
      tag,
      `unexpected "${tag.value}"`,
      open ? `the open "${open}" ends with "end${open}"` : 'no block is open',
    );
  }

  override parseUntilBlocks(...tags: string[]): Node {
    const body = super.parseUntilBlocks(...tags.filter((tag) => tag !== 'elseif'));
    const open = this.#open.at(-1);
    if (open && !this.peekToken())
      this.failAt(open, `this "${open.value}" is never closed`, `add {% end${open.value} %}`);
    return body;
  }

  override advanceAfterBlockEnd(name?: string): Token {
    if (name === undefined) this.name();
    // Jinja2 allows Python's colon, as in `{% if a: %}`.
    this.accept(':');
    return this.peekToken().type === 'block-end' ? this.nextToken() : this.expected('"%}"');
  }

  #ended<T>(parsed: T): T {
    this.advanceAfterBlockEnd('');
    return parsed;
  }

  /** From the end of the opening tag to the end of the closing one. */
  #body({ value: tag }: Token): Node {
    const body = this.parseUntilBlocks(this.#ended(`end${tag}`));
    this.advanceAfterBlockEnd();
    return body;
  }

  #variable(): string {
    const name = this.name();
    if (CONSTANTS.has(name.value)) this.failAt(name, `"${name.value}" cannot be assigned to`, 'choose another name');
    return name.value;
  }

  #target(): Target {
    const targets = [this.#oneTarget()];
    if (!this.sees(',')) return targets[0] as Target;
    while (this.accept(',') && !this.sees(')', '=') && this.peekToken().value !== 'in') targets.push(this.#oneTarget());
    return targets;
  }

  #oneTarget(): Target {
    if (this.accept('(')) {
      const inner = this.nested(() => this.#target());
      this.require(')');
      return inner;
    }
    const name = this.#variable();
    const inSet = this.#open.at(-1)?.value === 'set';
    return inSet && this.accept('.') ? { namespace: name, attribute: this.name().value } : name;
  }

  #for(tag: Token): Node {
    const target = this.#target();
    if ([target].flat().includes('loop'))
      this.failAt(tag, '"loop" is the name of the loop itself', 'choose another name');
    this.require('in');
    const items = this.parseTuple(() => this.parseOr());
    const filter = this.skipSymbol('if') ? this.parseExpression() : null;
    const recursive = this.#ended(this.skipSymbol('recursive'));
    const body = this.parseUntilBlocks('endfor', 'else');
    const else_ = this.nextToken().value === 'else' ? this.#body(tag) : this.#ended(null);
    return node('For', tag, { target, items, filter, recursive, body, else_ });
  }

  #set(tag: Token): Node {
    const target = this.#target();
    const value = this.accept('=') ? this.#ended(this.parseTuple()) : this.#capture(tag, this.accept('|'));
    return node('Set', tag, { target, value });
  }

  /** The output of a block, through the filters that its opening tag names. */
  #capture(tag: Token, filtered: boolean): Node {
    const capture = node('Capture', tag, { body: literal(tag, null) });
    let value: Node = capture;
    for (let more = filtered; more; more = this.accept('|')) value = { ...this.parseOneFilter(value), ofBlock: true };
    capture.body = this.#body(tag);
    return value;
  }

  #with(tag: Token): Node {
    const bindings = [];
    while (this.peekToken().type !== 'block-end') {
      if (bindings.length > 0) this.require(',');
      const target = this.#target();
      this.require('=');
      bindings.push({ target, value: this.parseExpression() });
    }
    return node('With', tag, { bindings, body: this.#body(tag) });
  }

  #autoescape(tag: Token): Node {
    const setting = this.parseExpression();
    if (setting.typename !== 'Literal' || setting.value !== false) {
      this.failAt(setting, 'escaping for HTML is not implemented', 'remove this tag: values are always safe in YAML');
    }
    return node('With', tag, { bindings: [], body: this.#body(tag) });
  }

  #parameters(): Parameter[] {
    this.require('(');
    const seen: Parameter[] = [];
    this.listUntil(')', () => {
      const at = this.peekToken();
      const name = this.#variable();
      const fallback = this.accept('=') ? this.parseExpression() : null;
      if (seen.some((earlier) => earlier.name === name)) this.failAt(at, `"${name}" appears twice`, 'rename one');
      if (!fallback && seen.at(-1)?.fallback)
        this.failAt(at, `"${name}" needs a default`, 'give it one, or move it forward');
      seen.push({ name, fallback });
    });
    return seen;
  }

  #macro(tag: Token): Node {
    const name = this.#variable();
    const value = node('Macro', tag, { name, parameters: this.#parameters(), body: this.#body(tag) });
    return node('Set', tag, { target: name, value });
  }

  #call(tag: Token): Node {
    const parameters = this.sees('(') ? this.#parameters() : [];
    const call = this.parseExpression();
    if (call.typename !== 'FunCall') this.failAt(call, '"call" needs a call of a macro', 'add "()" after its name');
    const caller = node('Macro', tag, { name: 'caller', parameters, body: this.#body(tag) });
    call.args.keywords.push(node('Array', tag, { children: [literal(tag, 'caller'), caller] }));
    return node('Output', tag, { children: [call] });
  }

  #block(tag: Token): Node {
    const name = this.name().value;
    const scoped = this.skipSymbol('scoped');
    const required = this.#ended(this.skipSymbol('required'));
    const body = this.parseUntilBlocks('endblock');
    this.require('endblock');
    this.skipSymbol(name);
    return this.#ended(node('Block', tag, { name, scoped, required, body }));
  }

  #include(tag: Token): Node {
    const template = this.parseExpression();
    const ignoreMissing = this.skipSymbol('ignore');
    if (ignoreMissing) this.require('missing');
    return this.#ended(node('Include', tag, { template, ignoreMissing, withContext: this.parseWithContext() ?? true }));
  }

  #import(tag: Token): Node {
    const template = this.parseExpression();
    this.require('as');
    const target = this.#variable();
    return this.#ended(node('Import', tag, { template, target, withContext: this.parseWithContext() ?? false }));
  }

  #from(tag: Token): Node {
    const template = this.parseExpression();
    this.require('import');
    const target: [string, string][] = [];
    do {
      const at = this.peekToken();
      const name = this.#variable();
      if (name.startsWith('_')) this.failAt(at, `"${name}" is private to its template`, 'rename it without the "_"');
      target.push([name, this.skipSymbol('as') ? this.#variable() : name]);
    } while (this.accept(',') && !/^with(out)?$/.test(this.peekToken().value));
    return this.#ended(node('Import', tag, { template, target, withContext: this.parseWithContext() ?? false }));
  }
}
