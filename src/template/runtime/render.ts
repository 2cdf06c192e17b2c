import type { Block, Context, Template } from 'nunjucks/src/environment.js';
import nunjucks, { type Frame } from 'nunjucks/src/runtime.js';
import { NylError } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import { isUnknown } from '../../model/value.js';
import { GLOBALS } from '../library/globals.js';
import { captured, sourcePiece } from '../output/markup.js';
import type { Target } from '../syntax/nodes.js';
import type { Site } from '../syntax/site.js';
import { itemsOf, lookup, unpack } from './access.js';
import {
  asString,
  Callable,
  type Data,
  Instance,
  Markup,
  mismatch,
  Namespace,
  type Output,
  plain,
  Undefined,
} from './data.js';
import { Evaluator } from './evaluator.js';
import { MAX_CALL_DEPTH, tooLarge } from './limits.js';
import { Loop, type Recursion } from './loop.js';
import { bindMacro, type Fallback, macroAttributes, type Signature } from './macros.js';
import { reach, spend } from './progress.js';
import { toValue } from './text.js';

/** Finds the template that `from` names, inside the package. */
export type Finder = (name: string, from: Site) => Template | undefined;
type Body = (frame: Frame) => Output;

const globalFrame = new nunjucks.Frame();
Object.assign(globalFrame.variables, GLOBALS);

function assign(frame: Frame, target: Target, value: Data): void {
  if (typeof target === 'string') frame.variables[target] = value;
  else if (Array.isArray(target)) {
    for (const [index, item] of unpack(value, target.length).entries()) assign(frame, target[index] as Target, item);
  } else {
    const namespace = frame.lookup(target.namespace);
    if (!(namespace instanceof Namespace)) {
      const hint = 'make one with "namespace()"; change a map with "{% do map.update(…) %}"';
      throw new NylError(`${target.namespace} is not a namespace`, { hint });
    }
    namespace.attributes.set(target.attribute, value);
  }
}

/** nunjucks keeps blocks and exports in plain objects, where a name such as `constructor` is already taken. */
export function prefixed(name: string): string {
  return `:${name}`;
}

/** One render of one file: what the generated code calls for statements. */
export class Render extends Evaluator {
  readonly #find: Finder;
  /** Holds the caller's context, which every template sees, also one that is imported without context. */
  readonly #base = globalFrame.push();
  readonly #modules = new Map<Template, Instance>();
  #depth = 0;

  constructor(find: Finder, context: object) {
    super();
    this.#find = find;
    Object.assign(this.#base.variables, context);
  }

  run(template: Template, frame = this.#base): Output {
    return template.render({ render: this }, frame);
  }

  nested<T>(site: Site, work: () => T): T {
    reach(site);
    spend(10);
    if (++this.#depth > MAX_CALL_DEPTH) throw tooLarge('the nesting of macros and includes', MAX_CALL_DEPTH, 'levels');
    const result = work();
    this.#depth--;
    return result;
  }

  print(site: Site, value: Data): Output[number] {
    reach(site);
    if (value instanceof Markup) return value;
    return value instanceof Undefined && value.lenient ? [] : { value: toValue(value), site };
  }

  /** `{{ list.append(x) or "" }}` is how templates do without `do`. It prints nothing, not an empty string. */
  printChange(site: Site, result: Data): Output[number] {
    return result === null || isUnknown(result) ? [] : this.print(site, result);
  }

  printSource(site: Site, text: Data): Output[number] {
    reach(site);
    return sourcePiece(asString(text));
  }

  capture(site: Site, frame: Frame, body: Body): Markup {
    return captured(this.nested(site, () => body(frame.push())));
  }

  set(site: Site, context: Context, frame: Frame, target: Target, value: Data): void {
    reach(site);
    assign(frame, target, value);
    if (!frame.topLevel) return;
    for (const name of [target].flat(Number.POSITIVE_INFINITY as 1)) {
      if (typeof name !== 'string' || name.startsWith('_')) continue;
      context.setVariable(prefixed(name), frame.variables[name] as Data);
      context.addExport(prefixed(name));
    }
  }

  /** A frame below `parent` in which `target` is bound. */
  scope(site: Site, parent: Frame, target: Target, value: Data): Frame {
    reach(site);
    const frame = parent.push();
    assign(frame, target, value);
    return frame;
  }

  loop(
    site: Site,
    frame: Frame,
    target: Target,
    over: Data,
    keeps?: (frame: Frame) => boolean,
    recursion?: Recursion,
  ): Loop {
    const frameFor = (item: Data) => this.scope(site, frame, target, item);
    const items = this.items(site, over);
    return new Loop(keeps ? items.filter((item) => keeps(frameFor(item))) : items, frameFor, recursion);
  }

  recursiveLoop(site: Site, items: Data, body: (items: Data, recursion: Recursion) => Output, depth = 0): Markup {
    const descend = (inner: Data) => this.recursiveLoop(site, inner, body, depth + 1);
    return captured(this.nested(site, () => body(items, { depth, descend })));
  }

  macro(site: Site, home: Frame, signature: Signature, fallbacks: Fallback[], body: Body): Callable {
    reach(site);
    spend(20);
    return new Callable((args, keywords) => {
      const frame = home.push();
      bindMacro(frame, signature, fallbacks, args, keywords);
      return this.capture(site, frame, body);
    }, macroAttributes(signature));
  }

  block(site: Site, context: Context, frame: Frame, key: string, level = 0): Markup {
    const block = context.blocks[key]?.[level] as Block & { required: boolean };
    return this.capture(site, frame, (inner) => {
      if (!block.required || level > 0) return block(context.env, context, inner);
      throw new NylError('this block is required', { hint: 'define it in the template that extends this one' });
    });
  }

  /** The frame for the body of `block`, with its `super`. */
  blockFrame(site: Site, context: Context, top: Frame, key: string, block: Block): Frame {
    const versions = context.blocks[key] ?? [];
    const inherited = (level: number): Data => {
      if (level >= versions.length) return new Undefined(site, () => ({ message: 'this block has no parent block' }));
      return new Callable(() => this.block(site, context, top, key, level), new Map([['super', inherited(level + 1)]]));
    };
    return this.scope(site, top, 'super', inherited(versions.indexOf(block) + 1));
  }

  /** Jinja2's `self`, whose attributes print the blocks. */
  self(site: Site, context: Context, frame: Frame, top: Frame): Data {
    const own = frame.lookup('self');
    if (own !== undefined) return own;
    const call = (key: string) => new Callable(() => this.block(site, context, top, key));
    return new Instance('a template', new Map(Object.keys(context.blocks).map((key) => [key.slice(1), call(key)])));
  }

  extend(site: Site, context: Context, earlier: Template | undefined, name: Data): Template {
    const parent = this.#template(site, name);
    if (earlier) throw new NylError('this template already extends another', { hint: 'remove one "extends"' });
    for (const [key, block] of Object.entries(parent.blocks)) context.addBlock(key, block);
    return parent;
  }

  include(site: Site, frame: Frame | undefined, names: Data, ignoreMissing: boolean): Output {
    const template = ignoreMissing ? this.#first(site, names) : this.#template(site, names);
    return template ? this.nested(site, () => this.run(template, frame)) : [];
  }

  import(site: Site, frame: Frame, name: Data, target: string | [string, string][], withContext: boolean): void {
    const template = this.#template(site, name);
    const load = () => this.nested(site, () => this.#exports(template, withContext ? frame : this.#base));
    const module = withContext ? load() : memo(this.#modules, template, load);
    reach(site);
    if (typeof target === 'string') assign(frame, target, module);
    else
      for (const [exported, alias] of target)
        assign(frame, alias, lookup(module, exported, `the imported "${exported}"`));
  }

  #exports(template: Template, frame: Frame): Instance {
    const exports = new Map<string, Data>();
    template.getExported({ render: this }, frame, (_error, exported) => {
      for (const [key, value] of Object.entries(exported)) exports.set(key.slice(1), value);
    });
    return new Instance('an imported template', exports);
  }

  #first(site: Site, names: Data): Template | undefined {
    reach(site);
    for (const name of Array.isArray(names) ? itemsOf(names) : [names]) {
      const path = plain(name);
      if (typeof path !== 'string') throw mismatch('the name of a file', path);
      const template = this.#find(path, site);
      if (template) return template;
    }
    return undefined;
  }

  #template(site: Site, names: Data): Template {
    const template = this.#first(site, names);
    if (template) return template;
    const tried = [names].flat().map((name) => `"${asString(name)}"`);
    const hint = 'give its path from the folder of the package, or from the folder of this file';
    throw new NylError(`there is no template ${tried.join(' or ')}`, { hint });
  }
}
