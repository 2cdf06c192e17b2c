import { NylError } from '../../model/errors.js';
import { suggestion } from '../../model/suggest.js';
import { isUnknown, STUB } from '../../model/value.js';
import {
  type Data,
  type Dict,
  Instance,
  kindOf,
  mismatch,
  type Plain,
  plain,
  stored,
  Tuple,
  tuple,
  Undefined,
} from './data.js';
import { asInteger, isInteger, numberOf } from './numbers.js';
import { here, spend } from './progress.js';
import { traced } from './secret-trace.js';
import { characters, codePoints, sliceText, str } from './text.js';

/** The key under which `dict` has `key`, or would have it. */
export function keyIn(dict: ReadonlyMap<Data, Data>, data: Data): Plain {
  const key = plain(data);
  if (typeof key === 'string' || typeof key === 'boolean' || key === null) return key;
  const number = numberOf(key);
  if (number === undefined) throw mismatch('a string or a number as the key', key);
  // Keys that came from YAML are text as written, so `ports[80]` has to find "80", and `tags[1.10]` "1.10".
  if (dict.has(number)) return number;
  return str(key) !== String(number) || dict.has(str(key)) ? str(key) : number;
}

export function toDict(entries: Iterable<readonly Data[]>): Dict {
  spend(8);
  const dict: Dict = new Map();
  for (const [key = null, value = null] of entries)
    dict.set(typeof key === 'number' ? key : keyIn(dict, key), stored(value));
  return dict;
}

/** An entry, item or attribute. Only data is seen: no name from a template reads a JavaScript property. */
export function find(target: Plain, key: Plain): Data | undefined {
  if (target instanceof Map) return target.get(keyIn(target, key));
  if (target instanceof Instance) return typeof key === 'string' ? target.attributes.get(key) : undefined;
  if (target instanceof Tuple && typeof key === 'string') return target[target.fields?.indexOf(key) ?? -1];
  if (!isInteger(key)) return undefined;
  if (typeof target === 'string') return codePoints(target).at(asInteger(key));
  return Array.isArray(target) ? target.at(asInteger(key)) : undefined;
}

function hintFor(target: Plain, key: Plain): string | undefined {
  const keys =
    target instanceof Instance ? target.attributes.keys() : target instanceof Map ? target.keys() : undefined;
  if (!keys)
    return `this is looked up in ${kindOf(target)}, which has no such ${isInteger(key) ? 'item' : 'attribute'}`;
  const names = [...keys].filter((name) => typeof name === 'string');
  if (typeof key !== 'string') return undefined;
  const hyphenated = names.find((name) => name.startsWith(`${key}-`));
  return hyphenated ? `a key with a hyphen needs brackets: ["${hyphenated}"]` : suggestion(key, names);
}

function absent(target: Plain, key: Plain, label: string | undefined): Undefined {
  return new Undefined(here(), () => ({ message: `${label} is not defined`, hint: hintFor(target, key) }));
}

export function lookup(data: Data, name: Data, label = here().label): Data {
  if (data instanceof Undefined) throw data.error();
  const target = plain(data);
  const key = plain(name);
  if (isUnknown(target)) return STUB;
  const found = find(target, key);
  if (found !== undefined) return found;
  return isUnknown(key) ? STUB : absent(target, key, label);
}

/** The indexes that Python's `[start:stop:step]` picks. */
function indexes(length: number, [start, stop, step = 1]: (number | undefined)[]): number[] {
  if (step === 0) throw new NylError('the step of a slice cannot be zero', { hint: 'leave it out' });
  const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
  const clamp = (index: number) => Math.min(high, Math.max(low, index < 0 ? index + length : index));
  const first = start === undefined ? (step > 0 ? low : high) : clamp(start);
  const end = stop === undefined ? (step > 0 ? high : low) : clamp(stop);
  const count = Math.max(0, Math.ceil((end - first) / step));
  spend(count);
  return Array.from({ length: count }, (_, index) => first + index * step);
}

export function slice(target: Plain, bounds: Data[]): Plain {
  if (isUnknown(target) || bounds.some(isUnknown)) return STUB;
  if (typeof target !== 'string' && !Array.isArray(target)) throw mismatch('a list or a string', target);
  const limits = bounds.map((bound) => (bound === null ? undefined : asInteger(bound)));
  if (typeof target === 'string' && limits[2] === undefined) return sliceText(target, limits[0], limits[1]);
  const items = typeof target === 'string' ? codePoints(target) : target;
  const picked = indexes(items.length, limits).map((index) => items[index] as Data);
  if (typeof target === 'string') return picked.join('');
  return target instanceof Tuple ? tuple(picked) : picked;
}

/** What a loop over `data` sees, in a new list. An unknown value has one unknown item. */
export function itemsOf(data: Data): Data[] {
  const value = plain(data);
  if (typeof value === 'string') return isUnknown(value) ? [STUB] : traced([value], characters(value));
  if (!Array.isArray(value) && !(value instanceof Map)) throw mismatch('a list or a map', value);
  const items = [...(value instanceof Map ? value.keys() : value)];
  spend(items.length);
  return items;
}

export function entriesOf(dict: Dict): Tuple[] {
  spend(dict.size * 4);
  return [...dict].map(tuple);
}

export function unpack(data: Data, count: number): Data[] {
  if (isUnknown(plain(data))) return Array(count).fill(STUB);
  const items = itemsOf(data);
  if (items.length === count) return items;
  const hint = typeof data === 'string' ? 'to loop over the keys and values of a map, use ".items()"' : undefined;
  throw new NylError(`expected ${count} values to unpack, found ${items.length}`, { hint });
}
