import { NylError } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import { isUnknown, STUB } from '../../model/value.js';
import { joinItems } from '../output/layout.js';
import { entriesOf, itemsOf, lookup, toDict } from '../runtime/access.js';
import { type Builtin, raw, strict } from '../runtime/builtin.js';
import {
  asDict,
  asString,
  type Data,
  Instance,
  mismatch,
  type Plain,
  plain,
  Tuple,
  truthy,
  tuple,
  Undefined,
} from '../runtime/data.js';
import { asInteger, numberOf } from '../runtime/numbers.js';
import { add, compare, equals } from '../runtime/operators.js';
import { here, spend, spendItems, spendText } from '../runtime/progress.js';
import { codePoints, joined, repr, str } from '../runtime/text.js';
import { reversed } from './strings.js';

type Getter = (item: Data) => Data;

/** Follows an attribute such as `ports.0.name` into an item. Null is the item itself. */
export function getter(attribute: Plain, fallback: Data = null): Getter {
  if (attribute === null) return (item) => item;
  const steps =
    typeof attribute === 'string'
      ? attribute.split('.').map((step) => (/^(0|[1-9]\d*)$/.test(step) ? Number(step) : step))
      : [attribute];
  const label = `the attribute "${str(attribute)}" of an item`;
  return (item) =>
    steps.reduce<Data>((value, step) => {
      spend(1);
      const found = lookup(value, step, label);
      return found instanceof Undefined && fallback !== null ? fallback : found;
    }, item);
}

function folding(get: Getter, caseSensitive: Data): Getter {
  if (truthy(caseSensitive)) return get;
  return (item) => {
    const key = get(item);
    if (typeof key !== 'string') return key;
    spendText(key.length);
    return key.toLowerCase();
  };
}

export function sorted(items: Data[], keyOf: Getter, reverse = false): Data[] {
  spend(items.length * 2);
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  keyed.sort((a, b) => (reverse ? compare(b.key, a.key) : compare(a.key, b.key)) || 0);
  return keyed.map(({ item }) => item);
}

function sort(value: Plain, reverse: Plain = false, caseSensitive: Plain = false, attribute: Plain = null): Data[] {
  const attributes = typeof attribute === 'string' ? attribute.split(',') : [attribute];
  const getters = attributes.map((each) => folding(getter(each), caseSensitive));
  return sorted(itemsOf(value), (item) => getters.map((get) => get(item)), truthy(reverse));
}

function dictsort(value: Plain, caseSensitive: Plain = false, by: Plain = 'key', reverse: Plain = false): Data[] {
  if (by !== 'key' && by !== 'value')
    throw new NylError('dictsort cannot sort by that', { hint: 'use "key" or "value"' });
  return sorted(entriesOf(asDict(value)), folding(getter(by === 'key' ? 0 : 1), caseSensitive), truthy(reverse));
}

/** Equal for values that Python's sets take as equal. */
function identity(data: Data): string {
  const value = plain(data);
  if (value instanceof Tuple) return `(${joined(value.map(identity), ',')})`;
  if (Array.isArray(value) || value instanceof Map) throw mismatch('a string or a number', value);
  return String(numberOf(value) ?? repr(value));
}

function unique(value: Plain, caseSensitive: Plain = false, attribute: Plain = null): Data[] {
  const keyOf = folding(getter(attribute), caseSensitive);
  const first = new Map<string, Data>();
  for (const item of itemsOf(value)) memo(first, identity(keyOf(item)), () => item);
  return [...first.values()];
}

function groupby(value: Plain, attribute: Plain, fallback: Plain = null, caseSensitive: Plain = false): Data[] {
  const get = getter(attribute, fallback);
  const keyOf = folding(get, caseSensitive);
  const groups: [Data, ...Data[]][] = [];
  for (const item of sorted(itemsOf(value), keyOf)) {
    const group = groups.at(-1);
    if (group && equals(keyOf(group[0]), keyOf(item))) group.push(item);
    else groups.push([item]);
  }
  return groups.map((group) => Object.assign(tuple([get(group[0]), group]), { fields: ['grouper', 'list'] }));
}

function noItem(which: string): Undefined {
  return new Undefined(here(), () => ({ message: `there is no ${which} item, as the list is empty` }));
}

function extreme(which: string, sign: number) {
  return strict('case_sensitive? attribute?', (value, caseSensitive = false, attribute = null) => {
    const keyOf = folding(getter(attribute), caseSensitive);
    const items = itemsOf(value);
    if (items.length === 0) return noItem(which);
    return items.reduce((best, item) => (compare(keyOf(item), keyOf(best)) * sign > 0 ? item : best));
  });
}

function end(which: string, index: number) {
  return strict('', (value) => {
    const item = (Array.isArray(value) ? value : itemsOf(value)).at(index);
    return item === undefined ? noItem(which) : item;
  });
}

function positive(value: Plain): number {
  const count = asInteger(value);
  if (count < 1) throw new NylError('the count must be 1 or more', { hint: 'check the argument' });
  return count;
}

function batch(value: Plain, count: Plain, fill: Plain = null): Data[] {
  const [items, size] = [itemsOf(value), positive(count)];
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) => {
    const part = items.slice(index * size, (index + 1) * size);
    spendItems(fill === null ? 4 : size + 4);
    return fill === null ? part : part.concat(Array(size - part.length).fill(fill));
  });
}

function slices(value: Plain, count: Plain, fill: Plain = null): Data[] {
  const [items, length] = [itemsOf(value), positive(count)];
  const [size, longer] = [Math.floor(items.length / length), items.length % length];
  const start = (index: number) => index * size + Math.min(index, longer);
  spendItems(length, 4);
  return Array.from({ length }, (_, index) => {
    const part = items.slice(start(index), start(index + 1));
    return fill !== null && index >= longer ? [...part, fill] : part;
  });
}

function sum(value: Plain, attribute: Plain = null, start: Plain = 0): Plain {
  if (typeof start === 'string' && !isUnknown(start)) throw mismatch('a number', start);
  return itemsOf(value).map(getter(attribute)).map(plain).reduce(add, start);
}

function join(value: Plain, separator: Plain = '', attribute: Plain = null): Data {
  const items = itemsOf(value).map(getter(attribute));
  return joinItems(value, items, items.map(str), str(separator));
}

function attr(value: Plain, name: Plain): Data {
  // The keys of a map are items, which `attr` does not see.
  return lookup(value instanceof Instance ? value : toDict([]), asString(name), 'this attribute');
}

const length = strict('', (value) => {
  if (value instanceof Map) return value.size;
  if (typeof value === 'string') return codePoints(value).length;
  if (Array.isArray(value)) return value.length;
  throw mismatch('a list, a map or a string', value);
});

export const LIST_FILTERS: Record<string, Builtin> = {
  attr: strict('name', attr),
  batch: strict('linecount fill_with?', batch),
  count: length,
  dictsort: strict('case_sensitive? by? reverse?', dictsort),
  first: end('first', 0),
  groupby: strict('attribute default? case_sensitive?', groupby),
  items: raw('', (value) => (value instanceof Undefined ? [] : isUnknown(value) ? STUB : entriesOf(asDict(value)))),
  join: strict('d? attribute?', join),
  last: end('last', -1),
  length,
  list: strict('', itemsOf),
  max: extreme('largest', 1),
  min: extreme('smallest', -1),
  reverse: strict('', (value) => (typeof value === 'string' ? reversed(value) : itemsOf(value).reverse())),
  slice: strict('slices fill_with?', slices),
  sort: strict('reverse? case_sensitive? attribute?', sort),
  sum: strict('attribute? start?', sum),
  unique: strict('case_sensitive? attribute?', unique),
};
