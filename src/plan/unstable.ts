import { compareSync } from 'bcryptjs';
import { differingPointers } from '../model/differences.js';
import { fromPointer, type Json, type JsonObject, type Path, valueAt } from '../model/json.js';
import { once } from '../model/memo.js';
import type { Desired } from './desired.js';
import { idOf, isSecret } from './manifest.js';
import { maskAt } from './masks.js';
import { leavesOf } from './paths.js';
import { isBcrypt, isPem, type Shape, shapeOf, tokensOf } from './shape.js';

/** A field that came out differently in two renders of the same input. */
export interface UnstableField {
  /** Of its object in the release. */
  position: number;
  path: Path;
  /** Of the decoded text. */
  shape: Shape;
  /** A password, key or certificate, rather than something like a checksum or a timestamp. */
  isGenerated: boolean;
}

const BASE64_PEM = 'LS0tLS1CRUdJTi';

/** How the text of a field is stored. Latin-1 keeps every byte of binary data. */
export function codecAt(object: JsonObject, path: Path) {
  const encoded =
    (isSecret(idOf(object)) && path[0] === 'data') || `${valueAt(object, ...path)}`.startsWith(BASE64_PEM);
  return {
    decode: (value: Json | undefined) => (encoded ? Buffer.from(`${value}`, 'base64').toString('latin1') : `${value}`),
    encode: (text: string) => (encoded ? Buffer.from(text, 'latin1').toString('base64') : text),
  };
}

const textAt = (object: JsonObject, path: Path) => codecAt(object, path).decode(valueAt(object, ...path));

export const isName = (path: Path) => path.length === 2 && path[0] === 'metadata' && path[1] === 'name';

/** True for a field whose place says that it only marks a revision. */
export function marksRevision(object: JsonObject, path: Path): boolean {
  if (isSecret(idOf(object)) && path[0] === 'data') return false;
  return isName(path) || path.at(-2) === 'annotations' || /checksum|hash|digest/i.test(maskAt(object, path).join());
}

/** Two readings of a clock begin alike, and two random numbers do not. */
function isTimestamp(text: string, { fixed, holes }: Shape): boolean {
  const isNumeric = holes.every((hole) => hole.text.replace(/\d/g, '') === hole.other.replace(/\d/g, ''));
  return isNumeric && (/\d\d:\d\d:\d\d/.test(text) || fixed.some((part) => /(?<!\d)[12]\d{3}-?\d\d/.test(part)));
}

function fieldsOf({ body, twin }: Desired, position: number, randomNames: readonly string[]): UnstableField[] {
  if (!twin) return [];
  const twinWords = once(() => new Set([...leavesOf(twin)].flatMap(([path]) => tokensOf(textAt(twin, path)))));
  const paths = differingPointers(body, twin).map(fromPointer);
  return paths
    .filter((path) => valueAt(body, ...path) !== undefined)
    .map((path) => {
      const text = textAt(body, path);
      const shape = shapeOf(text, textAt(twin, path));
      const isRevision =
        typeof valueAt(body, ...path) === 'object' ||
        marksRevision(body, path) ||
        shape.holes.every((hole) => randomNames.some((name) => name.includes(hole.text) && text.includes(name))) ||
        isTimestamp(text, shape) ||
        // Go gives the keys of a map in any order. That moves words around, and makes none.
        tokensOf(text).every((token) => twinWords().has(token));
      return { position, path, shape, isGenerated: !isRevision };
    });
}

/** A salted hash follows its password: it is generated only if that is. */
function hashesGiven({ shape }: UnstableField, all: readonly UnstableField[]): boolean {
  if (!shape.holes.every(({ text }) => isBcrypt(text))) return false;
  const holes = all.filter(({ isGenerated }) => isGenerated).flatMap((field) => field.shape.holes);
  const passwords = [...new Set(holes.map(({ text }) => text))].filter((text) => !isBcrypt(text) && !isPem(text));
  return !shape.holes.some(({ text: hash }) => passwords.some((password) => compareSync(password, hash)));
}

export function unstableFields(objects: readonly Desired[]): UnstableField[] {
  const randomNames = objects.filter(({ id, twin }) => twin && idOf(twin).name !== id.name).map(({ id }) => id.name);
  return objects.flatMap((object, position) => fieldsOf(object, position, randomNames));
}

/** Each check of a hash takes about 0.1 s, so this is left until it is known that the release has changed. */
export function withHashesSorted(fields: readonly UnstableField[]): UnstableField[] {
  return fields.map((field) =>
    field.isGenerated && hashesGiven(field, fields) ? { ...field, isGenerated: false } : field,
  );
}
