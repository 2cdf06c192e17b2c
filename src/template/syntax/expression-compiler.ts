import nunjucks from 'nunjucks/src/compiler.js';
import { placed } from '../../model/errors.js';
import { builtin } from '../library/index.js';
import { omitted } from '../runtime/data.js';
import type { Render } from '../runtime/render.js';
import { type Arguments, describe, isConstant, isStringLiteral, type Node, node } from './nodes.js';
import { locate, type Site, type SourceFile } from './site.js';

/** A piece of generated code: fixed JavaScript, a node, or a function that emits it. */
export type Part = string | Node | (() => void);

/**
 * nunjucks' compiler, with every operation sent through the `Render` in the variable `r`.
 * Names, strings and numbers of the template reach the code only as entries of the table `k`.
 */
export class ExpressionCompiler extends nunjucks.Compiler {
  readonly constants: unknown[] = [];
  /** The names that the innermost macro reads. */
  protected names = new Set<string>();
  #conditions = 0;

  constructor(readonly file: SourceFile) {
    super();
  }

  protected constant(value: unknown): string {
    return `k[${this.constants.push(value) - 1}]`;
  }

  protected site(at: Node): Site {
    const named = at.typename === 'Symbol' || at.typename === 'LookupVal' || at.typename === 'FunCall';
    return { file: this.file, offset: at.colno, label: named ? describe(at) : undefined };
  }

  protected code(...parts: Part[]): void {
    for (const part of parts) {
      if (typeof part === 'string') this._emit(part);
      else if (typeof part === 'function') part();
      else this.compile(part);
    }
  }

  /** A call of a method of `Render`, which all take the place in the template first. */
  protected call(method: keyof Render, at: Node, ...args: Part[]): () => void {
    return () => this.code(`r.${method}(`, this.constant(this.site(at)), ...args.flatMap((arg) => [',', arg]), ')');
  }

  protected truth(target: Node): Node {
    return node('Truth', target, { target });
  }

  /** As in Jinja2, a filter or test that does not exist may stand in a branch that is not taken. */
  protected conditionally(compile: () => void): void {
    this.#conditions++;
    compile();
    this.#conditions--;
  }

  override _compileExpression(expression: Node): void {
    this.compile(expression);
  }

  compileLiteral({ value }: Node<'Literal'>): void {
    this.code(this.constant(value));
  }

  compileSymbol(symbol: Node<'Symbol'>): void {
    this.names.add(symbol.value);
    if (symbol.value === 'self') this.code(this.call('self', symbol, 'context', 'frame', 'top'));
    else this.code(this.call('variable', symbol, 'frame', this.constant(symbol.value)));
  }

  compileCollection(collection: Node<'Collection'>): void {
    this.code(this.call(collection.type, collection, node('Array', collection, { children: collection.children })));
  }

  compileLookupVal(lookup: Node<'LookupVal'>): void {
    this.code(this.call('lookup', lookup, lookup.target, lookup.val));
  }

  compileSlice(slice: Node<'Slice'>): void {
    this.code(this.call('slice', slice, slice.target, node('Array', slice, { children: slice.bounds })));
  }

  #arguments(at: Node, { positional, keywords }: Arguments): Part[] {
    const named = this.call('keywords', at, node('Array', at, { children: keywords }));
    return [node('Array', at, { children: positional }), ...(keywords.length > 0 ? [named] : [])];
  }

  compileSpread(spread: Node<'Spread'>): void {
    this.code('...', this.call(spread.of, spread, spread.value));
  }

  compileFunCall(call: Node<'FunCall'>): void {
    const { callee } = call;
    const args = this.#arguments(call, call.args);
    if (callee.typename === 'LookupVal' && isStringLiteral(callee.val)) {
      this.code(this.call('callMethod', callee, callee.target, callee.val, ...args));
    } else this.code(this.call('call', callee, callee, ...args));
  }

  #builtin(kind: 'filter' | 'test', use: Node<'Filter' | 'Is'>, method: keyof Render = kind): void {
    try {
      if (this.#conditions === 0) builtin(kind, use.name);
    } catch (error) {
      throw placed(error, { location: locate(this.site(use)) });
    }
    this.code(this.call(method, use, this.constant(use.name), use.subject, ...this.#arguments(use, use.args)));
  }

  compileFilter(filter: Node<'Filter'>): void {
    // Only what the template spells out may be worked into the source of a block.
    const { positional, keywords } = filter.args;
    const literally = filter.ofBlock ? 'filterBlock' : 'filterLiterally';
    this.#builtin('filter', filter, [...positional, ...keywords].every(isConstant) ? literally : 'filter');
  }

  compileIs(test: Node<'Is'>): void {
    this.#builtin('test', test);
  }

  compileTruth({ target }: Node<'Truth'>): void {
    this.code(this.call('truthy', target, target));
  }

  override compileNot(not: Node<'Not'>): void {
    super.compileNot(node('Not', not, { target: this.truth(not.target) }));
  }

  override compileInlineIf(choice: Node<'InlineIf'>): void {
    const else_ = choice.else_ ?? node('Literal', choice, { value: omitted(this.site(choice)) });
    this.conditionally(() => super.compileInlineIf({ ...choice, cond: this.truth(choice.cond), else_ }));
  }

  compileOr({ left, right }: Node<'Or'>): void {
    this.code('(left => ', this.call('truthy', left, 'left'), ' ? left : ', right, ')(', left, ')');
  }

  compileAnd({ left, right }: Node<'And'>): void {
    this.code('(left => ', this.call('truthy', left, 'left'), ' ? ', right, ' : left)(', left, ')');
  }

  compileUnary(unary: Node<'Unary'>): void {
    this.code(this.call('unary', unary, this.constant(unary.operator), unary.target));
  }

  compileBinary(binary: Node<'Binary'>): void {
    this.code(this.call('binary', binary, this.constant(binary.operator), binary.left, binary.right));
  }

  /** `a < b < c` evaluates `b` once. */
  compileCompare(compare: Node<'Compare'>): void {
    this.code('(left => true');
    for (const { operator, operand } of compare.links) {
      const right = () => this.code('left = ', operand);
      this.code(' && ', this.call('binary', compare, this.constant(operator), 'left', right));
    }
    this.code(')(', compare.first, ')');
  }
}
