import { NylError } from '../../model/errors.js';
import { isUnknown, STUB } from '../../model/value.js';
import { entriesOf, itemsOf, keyIn } from '../runtime/access.js';
import { type Builtin, raw, strict, variadic } from '../runtime/builtin.js';
import { type Data, type Dict, type Plain, stored, truthy } from '../runtime/data.js';
import { asInteger } from '../runtime/numbers.js';
import { equals } from '../runtime/operators.js';
import { spend, spendItems, willChange } from '../runtime/progress.js';
import { dictFrom } from './globals.js';
import { sorted } from './list-filters.js';

function absent(what: string): NylError {
  return new NylError(`there is no such ${what}`, { hint: 'test with "in" first' });
}

/** A method that changes its list or map. */
function changing<T extends Data[] | Dict>(builtin: Builtin<T>): Builtin<T> {
  return {
    apply(name, container, args, keywords) {
      willChange<Data>(container);
      const result = builtin.apply(name, container, args, keywords);
      spendItems(Array.isArray(container) ? container.length : container.size, 0);
      return result;
    },
  };
}

/** The same, for one that gives null as Python's do. */
function change<T extends Data[] | Dict>(signature: string, run: (container: T, ...args: Plain[]) => unknown) {
  return changing<T>(
    strict<T>(signature, (container, ...args) => {
      run(container, ...args);
      return null;
    }),
  );
}

function indexOf(list: Data[], item: Data): number {
  const index = list.findIndex((each) => equals(each, item));
  if (index < 0) throw absent('item');
  return index;
}

function splice(list: Data[], index: number, count: number, ...items: Data[]): Data[] {
  spend((index < 0 ? Math.min(-index, list.length) : Math.max(0, list.length - index)) / 16);
  return list.splice(index, count, ...items);
}

function popItem(list: Data[], position: Plain = -1): Data {
  const index = asInteger(position);
  if (list.at(index) === undefined) throw absent('item');
  return splice(list, index, 1)[0] as Data;
}

export const TUPLE_METHODS: Record<string, Builtin<Data[]>> = {
  index: strict<Data[]>('value', indexOf),
  count: strict<Data[]>('value', (list, item) => list.filter((each) => equals(each, item)).length),
};

export const LIST_METHODS: Record<string, Builtin<Data[]>> = {
  ...TUPLE_METHODS,
  copy: strict<Data[]>('', itemsOf),
  append: change<Data[]>('object', (list, item) => list.push(item)),
  extend: change<Data[]>('iterable', (list, items) => itemsOf(items).map((item) => list.push(item))),
  insert: change<Data[]>('index object', (list, index, item) => splice(list, asInteger(index), 0, item)),
  remove: change<Data[]>('value', (list, item) => splice(list, indexOf(list, item), 1)),
  clear: change<Data[]>('', (list) => list.splice(0)),
  reverse: change<Data[]>('', (list) => Object.assign(list, itemsOf(list).reverse())),
  sort: change<Data[]>('reverse?', (list, reverse = false) =>
    Object.assign(list, sorted(list, stored, truthy(reverse))),
  ),
  pop: changing<Data[]>(strict<Data[]>('index?', popItem)),
};

function get(dict: Dict, key: Data, fallback: Data = null): Data {
  const found = dict.get(keyIn(dict, key));
  if (found !== undefined) return found;
  return isUnknown(key) ? STUB : fallback;
}

function popEntry(dict: Dict, key: Data, fallback?: Data): Data {
  if (fallback === undefined && !dict.has(keyIn(dict, key))) throw absent('key');
  const value = get(dict, key, fallback);
  dict.delete(keyIn(dict, key));
  return value;
}

function popLastEntry(dict: Dict): Data {
  const last = entriesOf(dict).at(-1);
  if (!last) throw absent('entry');
  dict.delete(last[0] as Data);
  return last;
}

function setDefault(dict: Dict, key: Plain, fallback: Plain = null): Data {
  if (!dict.has(keyIn(dict, key))) dict.set(keyIn(dict, key), fallback);
  return get(dict, key);
}

function update(dict: Dict, changes: Dict): null {
  for (const [key, value] of changes) dict.set(keyIn(dict, key), value);
  return null;
}

export const DICT_METHODS: Record<string, Builtin<Dict>> = {
  items: strict<Dict>('', entriesOf),
  keys: strict<Dict>('', itemsOf),
  values: strict<Dict>('', (dict) => itemsOf([...dict.values()])),
  get: raw<Dict>('key default?', get),
  copy: strict<Dict>('', (dict) => dictFrom([dict], new Map())),
  update: changing(variadic<Dict>((dict, args, keywords) => update(dict, dictFrom(args, keywords)))),
  setdefault: changing<Dict>(strict<Dict>('key default?', setDefault)),
  pop: changing(raw<Dict>('key default?', popEntry)),
  popitem: changing<Dict>(strict<Dict>('', popLastEntry)),
  clear: change<Dict>('', (dict) => dict.clear()),
};
