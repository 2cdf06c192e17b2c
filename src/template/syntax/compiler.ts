import type { Code } from 'nunjucks/src/environment.js';
import type { Source } from '../runtime/data.js';
import type { Signature } from '../runtime/macros.js';
import { prefixed } from '../runtime/render.js';
import { ExpressionCompiler, type Part } from './expression-compiler.js';
import { isStringLiteral, type Node, node } from './nodes.js';
import { Parser } from './parser.js';
import { errorAt, type SourceFile } from './site.js';

/** nunjucks' own prologue catches every exception and rewrites it; this one lets them pass. */
const PROLOGUE = "(env, context, top, runtime, cb) { const r = context.lookup('render'); let parent;\n";

const CHANGING_METHODS = /^(append|clear|extend|insert|remove|reverse|sort|update)$/;

function isChange(call: Node): boolean {
  if (call.typename !== 'FunCall' || call.callee.typename !== 'LookupVal') return false;
  return isStringLiteral(call.callee.val) && CHANGING_METHODS.test(call.callee.val.value);
}

/** Statements. They append pieces to `output`, and each scope has a `frame` of its own. */
class Compiler extends ExpressionCompiler {
  readonly #blocks: Node<'Block'>[] = [];
  /** What surrounds the statement in hand, within the innermost JavaScript function. */
  #inside = { root: true, loop: false };

  compileRoot(root: Node<'Root'>): void {
    this.code(`return { root${PROLOGUE} const frame = top, output = [];\n`);
    this._compileChildren(root);
    this.code('if (!parent) return cb(null, output);\n');
    const finish = '(error, rest) => cb(error, output.concat(rest))';
    this.code(this.call('nested', root, `() => parent.rootRenderFunc(env, context, top, runtime, ${finish})`), '},\n');
    // The list grows while it is walked, as blocks hold blocks.
    for (const block of this.#blocks) {
      const key = this.constant(`b_${prefixed(block.name)}`);
      const frame = this.call('blockFrame', block, 'context', 'top', this.constant(prefixed(block.name)), 'block');
      this.code(`[${key}]: Object.assign(function block${PROLOGUE} return (`, this.#function(block.body), ')(', frame);
      this.code(`); }, { required: ${block.required} }),\n`);
    }
    this.code('};');
  }

  /** A function from a frame to the output of `body`. */
  #function(body: Part, parameters = 'frame'): Part {
    return () => {
      const outer = this.#inside;
      this.#inside = { root: false, loop: false };
      this.code(`(${parameters}) => { const output = [];\n`, body, 'return output; }');
      this.#inside = outer;
    };
  }

  /** The top level of a template that extends another prints nothing. */
  #append(piece: Part): void {
    this.code(this.#inside.root ? 'if (!parent) ' : '', 'output.push(', piece, ');\n');
  }

  compileOutput({ children }: Node<'Output'>): void {
    for (const child of children) this.#append(() => this.#printed(child));
  }

  /** What the template spells out is source, string literals included. All else is data. */
  #printed(value: Node): void {
    if (value.typename === 'TemplateData' || isStringLiteral(value)) {
      const source: Source = { text: value.value, site: this.site(value), verbatim: value.typename !== 'Literal' };
      this.code(this.constant(source));
    } else if (value.typename === 'InlineIf') {
      const { cond, body, else_ } = value;
      this.conditionally(() => {
        this.code(this.truth(cond), ' ? ', () => this.#printed(body), ' : ');
        this.#printed(else_ ?? node('Literal', value, { value: '' }));
      });
    } else if (value.typename === 'Binary' && value.operator === '*' && isStringLiteral(value.left)) {
      this.code(this.call('printSource', value, value));
    } else if (value.typename === 'Or' && isChange(value.left) && isStringLiteral(value.right) && !value.right.value) {
      this.code(this.call('printChange', value, value.left));
    } else this.code(this.call('print', value, value));
  }

  override compileIf(choice: Node<'If'>): void {
    const { cond, body, else_ } = choice;
    this.conditionally(() => super.compileIf(node('If', choice, { cond: this.truth(cond), body, else_ })));
  }

  compileFor(loop: Node<'For'>): void {
    if (!loop.recursive) {
      this.#loop(loop, loop.items, 'undefined');
      return;
    }
    const body = this.#function(() => this.#loop(loop, 'items', 'recursion'), 'items, recursion');
    this.#append(this.call('recursiveLoop', loop, loop.items, body));
  }

  #loop(loop: Node<'For'>, items: Part, recursion: string): void {
    const state = this._tmpid();
    const { target, filter, body, else_ } = loop;
    const keeps = filter ? () => this.code('frame => ', this.truth(filter)) : 'undefined';
    this.code(
      `const ${state} = `,
      this.call('loop', loop.items, 'frame', this.constant(target), items, keeps, recursion),
    );
    const outer = this.#inside;
    this.#inside = { ...outer, loop: true };
    this.code(`;\nfor (const frame of ${state}.frames()) {\n`, body, '}\n');
    this.#inside = outer;
    if (else_) this.code(`if (${state}.isEmpty) `, () => this.#scope('frame.push()', else_));
  }

  #scope(frame: Part, body: Node): void {
    const inner = this._tmpid();
    this.code(`{ const ${inner} = `, frame, `; { const frame = ${inner};\n`, body, '} }\n');
  }

  compileJump(jump: Node<'Jump'>): void {
    if (!this.#inside.loop) {
      throw errorAt(this.site(jump), `"${jump.keyword}" is outside a loop`, 'put it in the body of a "for"');
    }
    this.code(jump.keyword === 'break' ? 'break;\n' : 'continue;\n');
  }

  compileSet(set: Node<'Set'>): void {
    this.code(this.call('set', set, 'context', 'frame', this.constant(set.target), set.value), ';\n');
  }

  compileWith(scope: Node<'With'>): void {
    const targets = this.constant(scope.bindings.map(({ target }) => target));
    const values = node('Array', scope, { children: scope.bindings.map(({ value }) => value) });
    this.#scope(this.call('scope', scope, 'frame', targets, values), scope.body);
  }

  compileDo({ value }: Node<'Do'>): void {
    this.code('void (', value, ');\n');
  }

  compileCapture(capture: Node<'Capture'>): void {
    this.code(this.call('capture', capture, 'frame', this.#function(capture.body)));
  }

  compileMacro(macro: Node<'Macro'>): void {
    const outer = this.names;
    this.names = new Set();
    const signature: Signature = {
      name: macro.name,
      parameters: macro.parameters.map(({ name }) => name),
      reads: this.names,
    };
    const fallbacks = macro.parameters.flatMap(({ fallback }) => (fallback ? ['frame => ', fallback, ','] : ['null,']));
    const defaults = () => this.code('[', ...fallbacks, ']');
    this.code(this.call('macro', macro, 'frame', this.constant(signature), defaults, this.#function(macro.body)));
    for (const name of signature.reads) outer.add(name);
    this.names = outer;
  }

  compileBlock(block: Node<'Block'>): void {
    if (this.#blocks.some(({ name }) => name === block.name)) {
      throw errorAt(this.site(block), `the block "${block.name}" is defined twice`, 'rename one');
    }
    this.#blocks.push(block);
    this.#append(
      this.call('block', block, 'context', block.scoped ? 'frame' : 'top', this.constant(prefixed(block.name))),
    );
  }

  compileExtends(statement: Node<'Extends'>): void {
    if (!this.#inside.root || this.#inside.loop) {
      throw errorAt(this.site(statement), '"extends" must be at the top level', 'move it to the start of the file');
    }
    this.code('parent = ', this.call('extend', statement, 'context', 'parent', statement.template), ';\n');
  }

  compileInclude(include: Node<'Include'>): void {
    const frame = include.withContext ? 'frame' : 'undefined';
    this.#append(this.call('include', include, frame, include.template, String(include.ignoreMissing)));
  }

  compileImport(statement: Node<'Import'>): void {
    const { template, target, withContext } = statement;
    this.code(this.call('import', statement, 'frame', template, this.constant(target), String(withContext)), ';\n');
  }
}

/** The JavaScript for a template, and the table of constants that it reads as `k`. */
export function generate(file: SourceFile): { code: string; constants: unknown[] } {
  const compiler = new Compiler(file);
  compiler.compile(new Parser(file).parseAsRoot());
  return { code: compiler.getCode(), constants: compiler.constants };
}

export function compileTemplate(file: SourceFile): Code {
  const { code, constants } = generate(file);
  return { type: 'code', obj: new Function('k', code)(constants) };
}
