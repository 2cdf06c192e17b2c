import { type Json, type JsonObject, type Path, setOwn } from './json.js';

/** A number written in another way than it prints, such as `1.10` or `0644`. As text it keeps that spelling. */
export class SpelledNumber {
  constructor(
    readonly value: number | bigint,
    readonly spelling: string,
  ) {}
}

/** Data on its way through templates. Unlike `Json`, it keeps the order of all keys and the spelling of numbers. */
export type Value = null | boolean | number | bigint | string | SpelledNumber | Value[] | ValueMap;
export type ValueMap = Map<string, Value>;

/** Stands in for a secret that is not read. It is valid as a DNS label and as base64. */
export const STUB = 'nylstubbedsecret';

/** Stand in for an encrypted number in a values file. In text, each is the stub. */
export const STUB_INTEGER = new SpelledNumber(1, STUB);
export const STUB_FLOAT = new SpelledNumber(1.5, STUB);

/** As `isUnknown`, and true for a stubbed number too. */
export const isStubbed = (value: unknown) => isUnknown(value instanceof SpelledNumber ? value.spelling : value);

/** True for a stubbed secret and for text that holds one: its real type and content are unknown. */
export function isUnknown(value: unknown): value is string {
  return typeof value === 'string' && value.includes(STUB);
}

export function toJson(value: ValueMap): JsonObject;
export function toJson(value: Value): Json;
export function toJson(value: Value): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof SpelledNumber) return value.value;
  if (Array.isArray(value)) return value.map((item) => toJson(item));
  const object: JsonObject = {};
  // Before V8 has optimised a function, `forEach` is faster than an iterator.
  value.forEach((item, key) => void setOwn(object, key, toJson(item)));
  return object;
}

/** With `earlier`, the value that `json` was made from, numbers that have not changed get their spelling back. */
export function fromJson(json: JsonObject, earlier?: Value): ValueMap;
export function fromJson(json: Json, earlier?: Value): Value;
export function fromJson(json: Json, earlier?: Value): Value {
  if (earlier instanceof SpelledNumber && earlier.value === json) return earlier;
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map((item, i) => fromJson(item, Array.isArray(earlier) ? earlier[i] : null));
  const before = earlier instanceof Map ? earlier : undefined;
  return new Map(Object.entries(json).map(([key, item]) => [key, fromJson(item, before?.get(key))]));
}

/** Maps merge deeply; anything else in a later layer replaces, `null` and empty values included. No layer is changed. */
export function mergeValues(...layers: readonly ValueMap[]): ValueMap {
  const merged: ValueMap = new Map();
  for (const layer of layers) {
    for (const [key, value] of layer) {
      const earlier = merged.get(key);
      merged.set(key, earlier instanceof Map && value instanceof Map ? mergeValues(earlier, value) : value);
    }
  }
  return merged;
}

export type Leaf = Exclude<Value, Value[] | ValueMap>;

/** A copy of `value` with all that is not a list or a map replaced, in document order. */
export function mapValue(value: Value, change: (leaf: Leaf, path: Path) => Value, path: Path = []): Value {
  if (Array.isArray(value)) return value.map((item, index) => mapValue(item, change, [...path, index]));
  if (!(value instanceof Map)) return change(value, path);
  return new Map([...value].map(([key, item]) => [key, mapValue(item, change, [...path, key])]));
}

export type Scalar = boolean | number | bigint | string;

/** As `mapValue`, but nulls stay, and `change` gets numbers without their spelling. */
export function mapScalars(value: ValueMap, change: (scalar: Scalar, path: Path) => Value): ValueMap;
export function mapScalars(value: Value, change: (scalar: Scalar, path: Path) => Value): Value;
export function mapScalars(value: Value, change: (scalar: Scalar, path: Path) => Value): Value {
  return mapValue(value, (leaf, path) =>
    leaf === null ? null : change(leaf instanceof SpelledNumber ? leaf.value : leaf, path),
  );
}

/** The map under `key`, or an empty one. */
export function mapAt(parent: Value | undefined, key: string): ValueMap {
  const found = parent instanceof Map ? parent.get(key) : undefined;
  return found instanceof Map ? found : new Map();
}

export function valueIn(root: Value | undefined, path: Path): Value | undefined {
  return path.reduce((node, step) => {
    if (node instanceof Map) return node.get(String(step));
    return Array.isArray(node) ? node[Number(step)] : undefined;
  }, root);
}

/** The size of `value` once it is written out. Every 32 characters of text count as one more value. */
export function extentOf(value: Value): { values: number; depth: number } {
  let [values, depth, level] = [0, 0, 0];
  const add = (part: Value, key?: string | number) => {
    values += typeof part === 'string' ? 1 + (part.length >> 5) : 1;
    if (typeof key === 'string') values += key.length >> 5;
    if (level > depth) depth = level;
    if (!(part instanceof Map || Array.isArray(part))) return;
    level++;
    part.forEach(add);
    level--;
  };
  add(value);
  return { values, depth };
}

/** True for a document that sops has encrypted. */
export const hasSopsSection = (document: ValueMap) => mapAt(document, 'sops').has('mac');
