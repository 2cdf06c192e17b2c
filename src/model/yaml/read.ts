import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import { decodeBase64Text } from '../base64-text.js';
import { type Location, locationAt, NylError } from '../errors.js';
import type { Printed } from '../given-values.js';
import type { Json, Path } from '../json.js';
import { memo, once } from '../memo.js';
import { fromBase64 } from '../text.js';
import { extentOf, isUnknown, SpelledNumber, STUB, toJson, type Value, type ValueMap } from '../value.js';
import { eachDocument, MAX_NESTING, MAX_TOKENS, parseYaml, tooDeep } from './parse.js';
import { resolvePlain } from './scalars.js';

export { MAX_NESTING, parseYaml };

const LARGE_FILE = 2 ** 20;

/** For one file. */
const MAX_ALIASED_VALUES = 2_000_000;

/** What the aliases of one file have expanded to so far. */
export interface Aliased {
  values: number;
}

export interface YamlDocument {
  value: Value;
  /** The place of the document, or of the deepest part of `path` that it has. */
  locate(path?: Path): Location;
  printed?: Printed;
}

/** How the nodes of a parsed document become values. Templates put their data in through the optional methods. */
export interface Reading {
  locate(offset: number): Location;
  /** The value of a scalar, or undefined to read it as written. */
  scalar?(node: Scalar.Parsed, inFlow: boolean): Value | undefined;
  /** The same as text, for a key or a scalar with a tag. */
  text?(node: Scalar.Parsed): string | undefined;
  /** The entries that a key stands for, if it stands for a whole map. */
  entries?(key: Scalar.Parsed, value: ParsedNode | null): ValueMap | undefined;
  /** The items that an item stands for, if it stands for a whole list. */
  items?(item: Scalar.Parsed, inFlow: boolean): Value[] | undefined;
  /** The name of an anchor or an alias. */
  name?(anchor: string): string;
  /** Text for Helm or kubectl: keys are typed like values, the last duplicate wins, and unknown tags are ignored. */
  foreign?: boolean;
}

/** The value of an unquoted scalar. */
export function readPlain(text: string): Value {
  const value = resolvePlain(text);
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  return isNumber && String(value) !== text ? new SpelledNumber(value, text) : value;
}

const CORE_TAG = 'tag:yaml.org,2002:';

class Converter {
  readonly #anchors = new Map<string, Value>();

  constructor(
    readonly reading: Reading,
    readonly aliased: Aliased,
  ) {}

  value(node: ParsedNode | null, depth: number, inFlow = false): Value {
    if (node === null) return null;
    if (isAlias(node)) return this.#alias(node, depth);
    let value: Value;
    if (isScalar(node)) value = this.#scalar(node, inFlow);
    else if (isMap(node)) value = this.#map(node, depth);
    else value = this.#list(node, depth);
    if (node.anchor) this.#anchors.set(this.#name(node.anchor), value);
    return value;
  }

  #name(anchor: string): string {
    return this.reading.name?.(anchor) ?? anchor;
  }

  #list(node: YAMLSeq.Parsed, depth: number): Value[] {
    const list: Value[] = [];
    for (const item of node.items) {
      const spliced = isScalar(item) ? this.reading.items?.(item, node.flow === true) : undefined;
      if (spliced) for (const each of spliced) list.push(each);
      else list.push(this.value(item, depth + 1, node.flow));
    }
    return list;
  }

  #alias(node: Alias.Parsed, depth: number): Value {
    const target = this.#anchors.get(this.#name(node.source));
    if (target === undefined) {
      this.#fail(node, 'this alias has no anchor before it', 'put a value that starts with "*" in quotes');
    }
    const extent = extentOf(target);
    if (depth + extent.depth > MAX_NESTING) throw tooDeep(this.reading.locate(node.range[0]));
    this.aliased.values += extent.values;
    if (this.aliased.values <= MAX_ALIASED_VALUES) return target;
    const limit = MAX_ALIASED_VALUES.toLocaleString('en');
    return this.#fail(node, `aliases expand to more than ${limit} values`, 'use fewer aliases of aliases');
  }

  #scalar(node: Scalar.Parsed, inFlow: boolean): Value {
    const inserted = this.reading.scalar?.(node, inFlow);
    if (node.tag !== undefined) {
      return this.#tagged(node, node.tag.replace(CORE_TAG, '!!'), this.reading.text?.(node) ?? node.source);
    }
    if (inserted !== undefined) return inserted;
    return node.type === 'PLAIN' ? this.#plain(node, node.source) : node.source;
  }

  #plain(node: Scalar.Parsed, text: string): Value {
    const value = readPlain(text);
    const number = value instanceof SpelledNumber ? Number(value.value) : 0;
    return Number.isFinite(number) ? value : this.#fail(node, 'Kubernetes has no such number', 'put it in quotes');
  }

  #tagged(node: Scalar.Parsed, tag: string, text: string): Value {
    if (/^!!(int|float|bool|null)$/.test(tag)) return this.#plain(node, text);
    if (tag === '!!binary') return this.#binary(node, text);
    if (this.reading.foreign || /^!(!str|!timestamp)?$/.test(tag)) return text;
    return this.#fail(node, 'this value has an unknown YAML tag', 'put a value that starts with "!" in quotes');
  }

  #binary(node: Scalar.Parsed, text: string): string {
    // Helm and kubectl accept bytes that are not UTF-8, so a chart that has some must still render.
    if (this.reading.foreign) return fromBase64(text);
    return isUnknown(text) ? STUB : decodeBase64Text(text, () => this.reading.locate(node.range[0]));
  }

  #key(node: ParsedNode, depth: number): string {
    if (isScalar(node) && !this.reading.foreign) {
      const key = this.reading.text?.(node) ?? node.source;
      if (node.anchor) this.#anchors.set(this.#name(node.anchor), key);
      return key;
    }
    const key = toJson(this.value(node, depth + 1));
    if (typeof key !== 'object') return String(key);
    return this.#fail(node, 'a key must be text', 'put it in quotes; "{{ }}" works only in templates');
  }

  #map(node: YAMLMap.Parsed, depth: number): ValueMap {
    const map: ValueMap = new Map();
    let merged: Set<string> | undefined;
    for (let index = 0; index < node.items.length; index++) {
      const { key, value } = node.items[index] as Pair;
      if (isScalar(key) && key.type === 'PLAIN' && key.source === '<<') {
        merged ??= new Set();
        for (const [name, item] of this.#mergedEntries(key, this.value(value, depth + 1))) {
          // In go-yaml a merge also replaces the keys before it; in the YAML standard it does not.
          if (map.has(name) && !this.reading.foreign) continue;
          map.set(name, item);
          merged.add(name);
        }
        continue;
      }
      const spliced = isScalar(key) ? this.reading.entries?.(key, value) : undefined;
      if (spliced) for (const [name, item] of spliced) map.set(this.#unique(key, name, map, merged), item);
      else map.set(this.#unique(key, this.#key(key, depth), map, merged), this.value(value, depth + 1));
    }
    return map;
  }

  #unique(key: ParsedNode, name: string, map: ValueMap, merged: Set<string> | undefined): string {
    if (!map.has(name) || merged?.delete(name) || this.reading.foreign || isUnknown(name)) return name;
    // A key that a template inserted is data, which no message quotes.
    const which = isScalar(key) && key.source === name ? `the key "${name}"` : 'a key that is inserted here';
    return this.#fail(key, `${which} appears twice`, 'remove one, or put "---" between two documents');
  }

  #mergedEntries(key: ParsedNode, sources: Value): ValueMap {
    const entries: ValueMap = new Map();
    for (const source of Array.isArray(sources) ? sources : [sources]) {
      if (isUnknown(source)) continue;
      if (!(source instanceof Map)) this.#fail(key, '"<<" merges only maps', 'give it a map or a list of maps');
      for (const [name, item] of source) if (!entries.has(name)) entries.set(name, item);
    }
    return entries;
  }

  #fail(node: ParsedNode, message: string, hint: string): never {
    throw new NylError(message, { location: this.reading.locate(node.range[0]), hint });
  }
}

function holds({ key, value }: Pair, name: string, reading: Reading): boolean {
  if (!isScalar(key)) return false;
  return reading.entries?.(key, value)?.has(name) ?? (reading.text?.(key) ?? key.source) === name;
}

type Pair = YAMLMap.Parsed['items'][number];
const pairsByKey = new WeakMap<YAMLMap.Parsed, Map<string | undefined, Pair>>();

/** The maps of a plain file are indexed, since `nyl values` asks for every key. */
function pairOf(map: YAMLMap.Parsed, name: string, reading: Reading): Pair | undefined {
  if (reading.entries || reading.text) return map.items.find((pair) => holds(pair, name, reading));
  const index = () =>
    new Map(map.items.toReversed().map((pair) => [isScalar(pair.key) ? pair.key.source : undefined, pair]));
  return memo(pairsByKey, map, index).get(name);
}

function itemAt(list: YAMLSeq.Parsed, index: number, reading: Reading): ParsedNode | undefined {
  let passed = 0;
  return list.items.find((item) => {
    passed += (isScalar(item) ? reading.items?.(item, list.flow === true)?.length : undefined) ?? 1;
    return passed > index;
  });
}

function offsetOf(document: Document.Parsed, path: Path, reading: Reading): number {
  let node: ParsedNode | null | undefined = document.contents;
  let offset = node?.range[0] ?? document.range[0];
  for (const step of path) {
    if (isMap(node)) {
      const pair = pairOf(node, String(step), reading);
      offset = pair?.key.range[0] ?? offset;
      node = pair?.value;
    } else if (isSeq(node)) {
      node = itemAt(node, Number(step), reading);
      offset = node?.range[0] ?? offset;
    } else break;
  }
  return offset;
}

export function toDocument(
  document: Document.Parsed,
  reading: Reading,
  aliased: Aliased = { values: 0 },
): YamlDocument {
  return {
    value: new Converter(reading, aliased).value(document.contents, 0),
    locate: (path = []) => reading.locate(offsetOf(document, path, reading)),
  };
}

interface FileOptions {
  confidential?: boolean;
  maxTokens?: number;
  convert?(document: Document.Parsed, reading: Reading, aliased: Aliased): YamlDocument;
}

function read(text: string, file: string, { confidential, maxTokens = MAX_TOKENS, convert = toDocument }: FileOptions) {
  const source = text.replace(/\r\n?/g, '\n');
  const locate = (offset: number) => {
    const location = locationAt(file, source, offset);
    return confidential ? { ...location, excerpt: undefined } : location;
  };
  const aliased = { values: 0 };
  const parse = once(() => parseYaml(source, locate, maxTokens));
  const convertOne = (document: Document.Parsed) => convert(document, { locate }, aliased);
  // A syntax tree takes many times the memory of its values, so a large file is parsed again if a place is needed.
  const withoutTree = (document: Document.Parsed, index: number): YamlDocument => ({
    value: convertOne(document).value,
    locate: (path = []) => locate(offsetOf(parse()[index] as Document.Parsed, path, { locate })),
  });
  const documents =
    source.length > LARGE_FILE
      ? Array.from(eachDocument(source, locate, maxTokens), withoutTree)
      : parse().map(convertOne);
  return documents.filter(({ value }) => value !== null);
}

function toForeignDocument(document: Document.Parsed, reading: Reading, aliased: Aliased): YamlDocument {
  return toDocument(document, { ...reading, foreign: true }, aliased);
}

/** The documents of a user's file, less the empty ones. Errors in a `confidential` file show no excerpt. */
export function readYaml(text: string, file: string, options: { confidential?: boolean } = {}): YamlDocument[] {
  return read(text, file, options);
}

/** The documents of a file that was written for kubectl, read as it reads them. Those that are `isOwn` are read strictly. */
export function readManifests(text: string, file: string, isOwn: (value: Value) => boolean): YamlDocument[] {
  return read(text, file, {
    convert(...parts) {
      const document = toForeignDocument(...parts);
      return isOwn(document.value) ? toDocument(...parts) : document;
    },
  });
}

/** The documents of another program's output, exactly as kubectl would read them. */
export function readForeignYaml(text: string, file: string): Json[] {
  // `runProgram` already limits the size of a program's output.
  const options = { confidential: true, maxTokens: Number.POSITIVE_INFINITY, convert: toForeignDocument };
  return read(text, file, options).map(({ value }) => toJson(value));
}
