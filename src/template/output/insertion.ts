import { isScalar, type ParsedNode, type Scalar } from 'yaml';
import type { Location } from '../../model/errors.js';
import { isUnknown, STUB, type Value, type ValueMap } from '../../model/value.js';
import type { Reading } from '../../model/yaml/read.js';
import { traced } from '../runtime/secret-trace.js';
import { besideText, checkAlignment, checkContinuation, checkPlace, isBlock, QUOTES } from './checks.js';
import { indentText } from './layout.js';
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
  let parts = knownParts.get(node);
  if (!parts && node.source.includes(MARK)) {
    parts = cut(node.source);
    knownParts.set(node, parts);
  }
  return parts;
}

/** The text of a value in a block scalar, whose own indentation is already taken off `before`. */
function aligned(slot: Slot, before: string): string {
  const text = textOf(slot);
  if ((slot.spelling === undefined && slot.indent === undefined) || !text.includes('\n')) return text;
  const spaces = (line: string) => line.search(/[^ ]|$/);
  const blockIndent = spaces(slot.margin) - spaces(before.slice(before.lastIndexOf('\n') + 1));
  const width = (slot.indent ?? slot.margin.length) - blockIndent;
  if (slot.spelling !== undefined && (width < 0 || (slot.role === 'yaml' && slot.leads))) checkAlignment(slot);
  return width > 0 ? indentText(text, { pad: ' '.repeat(width), first: false, blank: false }) : text;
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

  entries(key: Scalar.Parsed, filler: ParsedNode | null): ValueMap | undefined {
    const slot = this.#spliced(key, 'entries');
    if (slot && !(isScalar(filler) && filler.source === '~')) throw besideText(slot);
    const value = slot?.value;
    return isUnknown(value) ? new Map([[STUB, STUB]]) : (value as ValueMap | undefined);
  }

  items(item: Scalar.Parsed, inFlow: boolean): Value[] | undefined {
    if (inFlow) return this.#joined(item);
    const value = this.#spliced(item, 'items')?.value;
    return isUnknown(value) ? [STUB] : (value as Value[] | undefined);
  }

  /** The items behind `[{{ list | join(", ") }}]` and `["{{ list | join('", "') }}"]`. */
  #joined(node: Scalar.Parsed): Value[] | undefined {
    const [only, more] = partsOf(node) ?? [];
    if (typeof only !== 'number' || more !== undefined || node.tag !== undefined) return undefined;
    const { separator, items } = this.#slot(only);
    const quote = QUOTES[node.type ?? 'PLAIN'];
    if (!items || separator?.replace(/\s/g, '') !== `${quote},${quote}`) return undefined;
    if (quote === '') return items.values();
    return items.texts.length > 0 ? items.texts : [''];
  }

  #spliced(node: Scalar.Parsed, form: Slot['form']): Slot | undefined {
    const parts = partsOf(node);
    const slot = parts && this.#whole(node, parts);
    if (slot?.form !== form) return undefined;
    checkAlignment(slot);
    return slot;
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
    const inserted = parts.map((part) => (typeof part === 'string' ? null : textOf(this.#slot(part))));
    return traced(inserted, text);
  }
}
