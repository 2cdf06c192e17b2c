import { digestOf } from './digest.js';
import type { Mask } from './field-path.js';
import { describePath, EVERY, maskAt } from './field-path.js';
import { isObject, type Json, type JsonObject, type Path, setOwn, stringAt, valueAt } from './json.js';
import { idOf, isSecret } from './objects.js';
import { MASK, Redactor } from './redactor.js';
import { fromBase64 } from './text.js';
import { leavesOf } from './tree.js';

const SECRET_DATA: Mask[] = [['data', EVERY]];

/** Without those that another one covers. */
export function mergeMasks(...lists: (readonly Mask[] | undefined)[]): Mask[] {
  const byText = new Map(lists.flatMap((list) => list ?? []).map((mask) => [JSON.stringify(mask), mask]));
  const covered = (mask: Mask) => mask.some((_, length) => byText.has(JSON.stringify(mask.slice(0, length))));
  return [...byText.values()].filter((mask) => !covered(mask));
}

/** Begins a step of a stored path that is the digest of a key. */
const HASHED = '\0';

const hashed = (step: string) => (step.startsWith(HASHED) ? step : HASHED + digestOf(step));

function isSameStep(a: string | undefined, b: string | undefined): boolean {
  if (a === undefined || b === undefined) return a === b;
  return a.startsWith(HASHED) || b.startsWith(HASHED) ? hashed(a) === hashed(b) : a === b;
}

export const covers = (mask: Mask, inner: Mask) =>
  mask.length <= inner.length && mask.every((step, depth) => step === EVERY || isSameStep(step, inner[depth]));

/** How many steps of `field` lie outside every mask. Undefined if no mask covers it. */
const depthOfMask = (masked: readonly Mask[], field: Mask) => masked.find((mask) => covers(mask, field))?.length;

/** `path` as it may be stored. The keys inside a masked map may be secrets, so they are hashed. `mask` names the same field. */
export function withKeysHashed<Step extends string | number>(
  masked: readonly Mask[],
  path: readonly Step[],
  mask: Mask,
): (Step | string)[] {
  const open = depthOfMask(masked, mask) ?? path.length;
  return path.map((step, depth) => (depth < open || typeof step !== 'string' || step === EVERY ? step : hashed(step)));
}

export const storedMasks = (masked: readonly Mask[], masks: readonly Mask[]) =>
  mergeMasks(masks.map((mask) => withKeysHashed(masked, mask, mask)));

/** A stored path, with the keys of `body` in place of their digests. */
export function withKeysOf(body: JsonObject, stored: Path): Path {
  const path: (string | number)[] = [];
  for (const step of stored) {
    const node = valueAt(body, ...path);
    const keys = typeof step === 'string' && isObject(node) ? Object.keys(node) : [];
    path.push(keys.find((key) => isSameStep(key, String(step))) ?? step);
  }
  return path;
}

/** True if the `name` or the `namespace` of an object was made from a secret. */
export const masksIdentity = (masks: readonly Mask[] | undefined, field: 'name' | 'namespace') =>
  masks?.some(([first, second]) => first === 'metadata' && second === field) ?? false;

type MaskedObject = { body: JsonObject; masked: readonly Mask[] };

/** `path` up to where a mask begins, since the keys under that may be secrets. */
export function openPath({ body, masked }: MaskedObject, path: Path): Path {
  return path.slice(0, depthOfMask(masked, maskAt(body, path)));
}

export const describeOpenPath = (object: MaskedObject, path: Path) => describePath(openPath(object, path));

/** A value that may be compared but not shown. */
export class Hidden {
  constructor(readonly value: Json) {}
}

export type Guarded = Masked<Hidden>;

/** Decides, node by node, what becomes of a tree. */
export interface Masker<T> {
  /** What stands for `node`, or undefined to look inside it. */
  replace(node: Json): T | undefined;
  /** The masker for an item of a list or a value of a map. */
  inside(step: string | number, child: Json): Masker<T>;
  rename?(key: string, index: number): string;
}

type Masked<T> = T | Json | Masked<T>[] | { [key: string]: Masked<T> };

export function maskTree<T>(node: Json, masker: Masker<T>): Masked<T> {
  const replaced = masker.replace(node);
  if (replaced !== undefined) return replaced;
  if (Array.isArray(node)) return node.map((item, index) => maskTree(item, masker.inside(index, item)));
  if (!isObject(node)) return node;
  const entries = Object.entries(node).map(([key, item], index) => [
    masker.rename?.(key, index) ?? key,
    maskTree(item, masker.inside(key, item)),
  ]);
  return Object.fromEntries(entries);
}

function guardNode(root: Json, all: readonly Mask[], isSecretText: (text: string) => boolean): Guarded {
  const showsSecret = (node: Json) =>
    isObject(node) ? Object.keys(node).some(isSecretText) : !Array.isArray(node) && isSecretText(String(node));
  const under = (masks: readonly Mask[]): Masker<Hidden> => ({
    replace: (node) => (masks.some((mask) => mask.length === 0) || showsSecret(node) ? new Hidden(node) : undefined),
    inside(step, child) {
      const name = typeof step === 'number' ? stringAt(child, 'name') : step;
      return under(masks.filter(([first]) => first === EVERY || isSameStep(first, name)).map((mask) => mask.slice(1)));
    },
  });
  return maskTree(root, under(all));
}

/** `object` with its secrets wrapped: the masked fields, a Secret's data, and any text that `isSecretText` knows. */
export function guard(object: JsonObject, masks: readonly Mask[], isSecretText?: (text: string) => boolean): Guarded {
  const all = isSecret(idOf(object)) ? [...masks, ...SECRET_DATA] : masks;
  return all.length > 0 || isSecretText ? guardNode(object, all, isSecretText ?? (() => false)) : object;
}

export function unwrap(node: Guarded, replace: (hidden: Hidden) => Json): Json {
  if (node instanceof Hidden) return replace(node);
  if (Array.isArray(node)) return node.map((item) => unwrap(item, replace));
  if (!isObject(node)) return node as Json;
  const copy: JsonObject = {};
  for (const key of Object.keys(node)) setOwn(copy, key, unwrap(node[key] as Guarded, replace));
  return copy;
}

export function* hiddenFields(node: Guarded, path: Path = []): Generator<[Path, Json]> {
  if (node instanceof Hidden) yield [path, node.value];
  else if (typeof node === 'object' && node !== null) {
    for (const [key, child] of Object.entries(node)) yield* hiddenFields(child, [...path, key]);
  }
}

const hiddenIn = (node: Guarded) => Array.from(hiddenFields(node), ([, value]) => value);

export function maskedPaths(object: JsonObject, masks: readonly Mask[]): Path[] {
  return Array.from(hiddenFields(guardNode(object, masks, () => false)), ([path]) => path);
}

export function masksSomething(object: JsonObject, mask: Mask): boolean {
  return maskedPaths(object, [mask]).length > 0;
}

/** Tells `redactor` the values that are masked in `object`. */
export function addMasked(redactor: Redactor, object: JsonObject, masks: readonly Mask[]): void {
  for (const [, value] of leavesOf(hiddenIn(guard(object, masks)))) {
    redactor.add(isSecret(idOf(object)) ? [String(value), fromBase64(String(value))] : String(value));
  }
}

const ECHOED_VALUE = /((?:Invalid|Duplicate|Unsupported) value: )(?:"(?:[^"\\]|\\.)*"|[^\n"]*[{[].*[}\]]|[^\s:]+)/g;

/** A message of the API server, which echoes values, without those that are masked in `objects`. */
export function scrubMessage(message: string, objects: readonly (JsonObject | undefined)[], masks: readonly Mask[]) {
  const redactor = new Redactor();
  for (const object of objects.filter(isObject)) addMasked(redactor, object, masks);
  // Go prints a value in more spellings than can be searched for.
  return redactor.isEmpty ? message : redactor.redact(message.replace(ECHOED_VALUE, `$1${MASK}`));
}
