import { NylError } from '../../model/errors.js';
import { nearest } from '../../model/suggest.js';
import { applyBuiltin, type Builtin } from '../runtime/builtin.js';
import { type Data, type Keywords, type Plain, truthy } from '../runtime/data.js';
import { DATA_FILTERS } from './data-filters.js';

const table = <T>(...groups: Record<string, T>[]) => new Map(groups.flatMap((group) => Object.entries(group)));

const BUILTINS = { filter: table<Builtin>(DATA_FILTERS), test: table<Builtin>() };

export function builtin(kind: 'filter' | 'test', name: string): Builtin {
  const found = BUILTINS[kind].get(name);
  if (found) return found;
  const close = nearest(name, BUILTINS[kind].keys());
  const hint = close ? `did you mean "${close}"?` : `docs/templating.md lists every ${kind}`;
  throw new NylError(`there is no ${kind} "${name}"`, { hint });
}

export function applyFilter(name: string, subject: Data, args: Data[], keywords: Keywords): Data {
  return applyBuiltin(builtin('filter', name), name, subject, args, keywords);
}

export function applyTest(name: string, subject: Data, args: Data[], keywords: Keywords): boolean {
  return truthy(applyBuiltin(builtin('test', name), name, subject, args, keywords));
}

export function methodsOf(_value: Plain): ReadonlyMap<string, Builtin<Plain>> {
  return new Map();
}
