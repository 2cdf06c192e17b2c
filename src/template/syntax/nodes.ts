import type { Data } from '../runtime/data.js';

/** What a value is assigned to: a name, an attribute of a namespace, or several targets to unpack into. */
export type Target = string | { namespace: string; attribute: string } | Target[];

export interface Arguments {
  positional: Node[];
  keywords: Node[];
}

export interface Parameter {
  name: string;
  fallback: Node | null;
}

/** nunjucks' node types, and those that Jinja2 needs besides. */
interface Fields {
  Root: { children: Node[] };
  NodeList: { children: Node[] };
  Output: { children: Node[] };
  TemplateData: { value: string };
  If: { cond: Node; body: Node; else_: Node | null };
  For: { target: Target; items: Node; filter: Node | null; recursive: boolean; body: Node; else_: Node | null };
  Jump: { keyword: 'break' | 'continue' };
  Set: { target: Target; value: Node };
  With: { bindings: { target: Target; value: Node }[]; body: Node };
  Do: { value: Node };
  Macro: { name: string; parameters: Parameter[]; body: Node };
  Block: { name: string; scoped: boolean; required: boolean; body: Node };
  Extends: { template: Node };
  Include: { template: Node; ignoreMissing: boolean; withContext: boolean };
  Import: { template: Node; target: string | [name: string, alias: string][]; withContext: boolean };

  Literal: { value: Data };
  Symbol: { value: string };
  Array: { children: Node[] };
  Collection: { type: 'list' | 'tuple' | 'dict'; children: Node[] };
  Capture: { body: Node };
  LookupVal: { target: Node; val: Node };
  Slice: { target: Node; bounds: Node[] };
  FunCall: { callee: Node; args: Arguments };
  Filter: { name: string; subject: Node; args: Arguments; ofBlock?: boolean };
  Is: { name: string; subject: Node; args: Arguments };
  Spread: { value: Node; of: 'items' | 'entries' };
  InlineIf: { cond: Node; body: Node; else_: Node | null };
  Or: { left: Node; right: Node };
  And: { left: Node; right: Node };
  Not: { target: Node };
  Truth: { target: Node };
  Unary: { operator: string; target: Node };
  Binary: { operator: string; left: Node; right: Node };
  Compare: { first: Node; links: { operator: string; operand: Node }[] };
}

export type Kind = keyof Fields;

/** `colno` is the offset in the file. */
export type Node<K extends Kind = Kind> = { [T in K]: { typename: T; colno: number } & Fields[T] }[K];

export function node<K extends Kind>(typename: K, at: { colno: number }, fields: Fields[K]): Node<K> {
  return { typename, colno: at.colno, ...fields } as Node<K>;
}

export function literal(at: { colno: number }, value: Data): Node {
  return node('Literal', at, { value });
}

export function isStringLiteral(candidate: Node): candidate is Node<'Literal'> & { value: string } {
  return candidate.typename === 'Literal' && typeof candidate.value === 'string';
}

/** True for a literal, and for a named argument that is one. */
export function isConstant(candidate: Node): boolean {
  return candidate.typename === 'Array' ? candidate.children.every(isConstant) : candidate.typename === 'Literal';
}

/** An expression as a message names it. Only the template's own words appear, never a computed key. */
export function describe(expression: Node): string {
  if (expression.typename === 'Symbol') return expression.value;
  if (expression.typename === 'FunCall') return `${describe(expression.callee)}(…)`;
  if (expression.typename !== 'LookupVal') return '(…)';
  const { target, val: key } = expression;
  if (key.typename !== 'Literal') return `${describe(target)}[${describe(key).replace('(…)', '…')}]`;
  if (typeof key.value !== 'string') return `${describe(target)}[${typeof key.value === 'number' ? key.value : '…'}]`;
  return describe(target) + (/^[a-z_]\w*$/i.test(key.value) ? `.${key.value}` : `[${JSON.stringify(key.value)}]`);
}
