import type { Scalar } from 'yaml';
import type { Location } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import { isUnknown, STUB, type Value, type ValueMap } from '../../model/value.js';
import type { Reading } from '../../model/yaml/read.js';
import { errorAt } from '../syntax/site.js';
import { textOf } from './markup.js';
import { MARK, type Slot, TOKEN, TOKEN_LENGTH } from './skeleton.js';

/** The text of a scalar, cut at its tokens. A number is the index of a slot. */
type Parts = (string | number)[];

function cut(text: string): Parts {
  const parts: Parts = [];
  let done = 0;
  for (const { 0: token, 1: scalar, 2: entries, 3: items, index } of text.matchAll(TOKEN)) {
    parts.push(text.slice(done, index), Number(scalar ?? entries ?? items));
    done = index + token.length;
  }
  return [...parts, text.slice(done)].filter((part) => part !== '');
}

const knownParts = new WeakMap<Scalar.Parsed, Parts>();

function partsOf(node: Scalar.Parsed): Parts | undefined {
  if (node.source.length < TOKEN_LENGTH) return undefined;
  return (
    knownParts.get(node) ?? (node.source.includes(MARK) ? memo(knownParts, node, () => cut(node.source)) : undefined)
  );
}

const AS_SOURCE = 'if it is YAML, add "| fromyaml" or "| safe"';

/** Refuses a value that plain Jinja2 would have turned into structure, and that here would be one wrong string. */
function checkPlace(slot: Slot, node: Scalar.Parsed, alone: boolean, inFlow: boolean): void {
  const { site, role, separator = '', value } = slot;
  const isPlain = node.type === 'PLAIN';
  if (role === 'line' && !isBlock(node)) {
    const hint = `to keep it as text, drop the "indent" or put it under "key: |"; ${AS_SOURCE}`;
    throw errorAt(site, 'an indented text of several lines stands outside a block scalar', hint);
  }
  const quote = { QUOTE_DOUBLE: '"', QUOTE_SINGLE: "'" }[node.type as string];
  const splitsList = inFlow && separator.includes(',') && (isPlain || (quote && separator.includes(quote)));
  if (splitsList || (isPlain && /\n *- /.test(separator))) {
    const hint = 'print the list itself, as in "key: {{ list }}"; if one string is meant, add "| quote"';
    throw errorAt(site, '"join" makes one string, not the items of a list', hint);
  }
  if (!isPlain || alone) return;
  if (role === 'yaml' && (value instanceof Map || Array.isArray(value))) {
    throw errorAt(site, 'this YAML stands beside other text', 'put it on a line of its own, or use "| tojson"');
  }
  if (slot.leads && typeof value === 'string' && /^ +$/.test(value) && slot.spelling === undefined) {
    throw errorAt(site, 'spaces that come from data cannot indent a line', 'add "| safe", or use "| indent"');
  }
}

/** A value at the start of a line continues the unquoted text above it, which is seldom meant if it looks like YAML. */
function checkContinuation(slot: Slot): void {
  if (!/^$|^- |:\s|\n/.test(textOf(slot))) return;
  throw errorAt(slot.site, 'this string would become part of the value on the line above', AS_SOURCE);
}

/** In plain Jinja2 a wrong `indent` would move keys to another parent. */
function checkAlignment({ indent, margin, spelling, site }: Slot): void {
  if (indent === undefined || indent === margin.length || (indent < margin.length && !spelling?.includes('\n'))) return;
  const hint = `"indent" leaves the first line where it is: start the tag in column ${indent + 1}, or use "nindent"`;
  throw errorAt(site, `this YAML starts after ${margin.length} characters, but is indented by ${indent}`, hint);
}

function isBlock({ type }: Scalar.Parsed): boolean {
  return type === 'BLOCK_LITERAL' || type === 'BLOCK_FOLDED';
}

/** The text of `toyaml` or `tojson` in a block scalar, whose own indentation is already taken off `before`. */
function aligned(slot: Slot, before: string): string {
  const text = textOf(slot);
  if (slot.spelling === undefined || !text.includes('\n')) return text;
  const [outer, inner] = [slot.margin, before.slice(before.lastIndexOf('\n') + 1)].map((line) => line.search(/[^ ]|$/));
  const width = (slot.indent ?? slot.margin.length) - ((outer ?? 0) - (inner ?? 0));
  if (width < 0 || (slot.role === 'yaml' && slot.leads)) checkAlignment(slot);
  return text.replace(/\n(?=[^\n])/g, `\n${' '.repeat(Math.max(0, width))}`);
}

/** Puts the printed values into one parsed document. */
export class Insertion implements Reading {
  constructor(
    readonly slots: readonly Slot[],
    readonly literals: readonly Slot[],
    readonly locate: (offset: number) => Location,
  ) {}

  scalar(node: Scalar.Parsed, inFlow: boolean): Value | undefined {
    const parts = partsOf(node);
    if (!parts) return undefined;
    const slot = this.#whole(node, parts);
    if (!slot) return this.#text(node, parts, inFlow);
    checkPlace(slot, node, true, inFlow);
    return slot.value;
  }

  text(node: Scalar.Parsed): string | undefined {
    const parts = partsOf(node);
    if (!parts) return undefined;
    const slot = this.#whole(node, parts);
    // A key in quotes that came from `quote` or `tojson` is the string inside them.
    return typeof slot?.value === 'string' ? slot.value : this.#text(node, parts, false);
  }

  name(anchor: string): string {
    return cut(anchor).reduce<string>(
      (name, part) => name + (typeof part === 'string' ? part : textOf(this.#slot(part))),
      '',
    );
  }

  entries(key: Scalar.Parsed): ValueMap | undefined {
    const value = this.#spliced(key, 'entries');
    return isUnknown(value) ? new Map([[STUB, STUB]]) : (value as ValueMap | undefined);
  }

  items(item: Scalar.Parsed): Value[] | undefined {
    const value = this.#spliced(item, 'items');
    return isUnknown(value) ? [STUB] : (value as Value[] | undefined);
  }

  #spliced(node: Scalar.Parsed, form: Slot['form']): Value | undefined {
    const parts = partsOf(node);
    const slot = parts && this.#whole(node, parts);
    if (slot?.form !== form) return undefined;
    checkAlignment(slot);
    return slot.value;
  }

  #slot(index: number): Slot {
    return (index < this.slots.length ? this.slots[index] : this.literals[index - this.slots.length]) as Slot;
  }

  #whole(node: Scalar.Parsed, parts: Parts): Slot | undefined {
    const only = parts[0];
    return node.type === 'PLAIN' && parts.length === 1 && typeof only === 'number' ? this.#slot(only) : undefined;
  }

  #text(node: Scalar.Parsed, parts: Parts, inFlow: boolean): string {
    let text = '';
    for (const part of parts) {
      if (typeof part === 'string') text += part;
      else {
        const slot = this.#slot(part);
        checkPlace(slot, node, false, inFlow);
        if (node.type === 'PLAIN' && slot.leads && part !== parts[0]) checkContinuation(slot);
        text += isBlock(node) ? aligned(slot, text) : textOf(slot);
      }
    }
    return text;
  }
}
