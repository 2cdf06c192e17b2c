// A revision as Secrets: its objects in the state namespace, and their secret values in the objects' own namespaces.

import { gunzipSync, gzipSync } from 'node:zlib';
import type { ApplicationSettings } from '../../model/application.js';
import type { CopiedSecret } from '../../model/desired.js';
import { NylError } from '../../model/errors.js';
import { type Mask, maskAt } from '../../model/field-path.js';
import type { StoredField } from '../../model/generated.js';
import { type Json, type JsonObject, type Path, parseJson, stringifyJson } from '../../model/json.js';
import { guard, hiddenFields, storedMasks, withKeysHashed, withKeysOf } from '../../model/masks.js';
import { memo } from '../../model/memo.js';
import type { Redactor } from '../../model/redactor.js';
import { keyOf, type ResourceId } from '../../model/resource.js';
import { withValue } from '../../model/tree.js';
import type { Entry, ReleaseRecord } from '../inventory.js';

const REVISION_VERSION = 1;
/** A Secret holds 1 MiB. */
const PART_BYTES = 1_000_000;

/** An object or a hook as the source gave it, with the generated values that it kept. */
export interface StoredObject extends Pick<Entry, 'masked' | 'generated'> {
  id: ResourceId;
  body: JsonObject;
  /** Of the whole body, as in an inventory's entry. */
  digest: string;
  /** The events of a hook. */
  events?: readonly string[];
  fields?: readonly StoredField[];
  copiedSecrets?: readonly CopiedSecret[];
  /** The fields that were made from a secret that the user gave. */
  given?: readonly Mask[];
  chartFile?: string;
  /** Secret fields that are null in `body`, until `withValues` fills them in. */
  withheld?: Path[];
  /** Names the values of those fields in their part. */
  valuesKey?: string;
}

/** All that one apply wanted of one application. */
export interface Revision {
  settings: Omit<ApplicationSettings, 'location'>;
  /** The Namespace of `createNamespace`. */
  sharedNamespace?: string;
  releases: { record: ReleaseRecord; objects: StoredObject[] }[];
}

/** By `valuesKey`, the value of each withheld field. */
export type SecretValues = Record<string, Json[]>;

function withPaths(object: StoredObject, convert: (path: Path) => Path): StoredObject {
  const converted = <T extends { path: Path }>(marks: readonly T[] | undefined) =>
    marks?.map((mark) => ({ ...mark, path: convert(mark.path) }));
  return { ...object, fields: converted(object.fields), copiedSecrets: converted(object.copiedSecrets) };
}

/** The revision without its secret values, and those by the namespace that they may be stored in. */
export function separateValues(revision: Revision, redactor: Redactor, stateNamespace: string) {
  const values = new Map<string, SecretValues>();
  const isSecretText = (text: string) => redactor.redactDistinctive(text) !== text;
  const separate = (object: StoredObject): StoredObject => {
    const { id, body, masked = [] } = object;
    const guarded = guard(body, masked, redactor.mayBeIn(body) ? isSecretText : undefined);
    const hidden = guarded === body ? [] : [...hiddenFields(guarded)];
    if (hidden.length === 0) return object;
    const own = memo(values, id.namespace ?? stateNamespace, (): SecretValues => ({}));
    // Hooks of different events may share a name.
    let valuesKey = keyOf(id);
    while (valuesKey in own) valuesKey += '/';
    own[valuesKey] = hidden.map(([, value]) => value);
    const withheld = hidden.map(([path]) => path);
    return {
      ...withPaths(object, (path) => withKeysHashed(masked, path, maskAt(body, path))),
      generated: object.generated && storedMasks(masked, object.generated),
      body: withheld.reduce((rest, path) => withValue(rest, path, null), body),
      withheld,
      valuesKey,
    };
  };
  const releases = revision.releases.map(({ record, objects }) => ({ record, objects: objects.map(separate) }));
  const { description } = revision.settings;
  const settings = { ...revision.settings, description: description && redactor.redactDistinctive(description) };
  return { open: { ...revision, settings, releases }, values };
}

export function withValues(object: StoredObject, values: SecretValues | undefined): StoredObject {
  const { withheld = [], valuesKey = '', ...rest } = object;
  const own = values?.[valuesKey];
  if (!own) return object;
  const body = withheld.reduce((filled, path, index) => withValue(filled, path, own[index]), object.body);
  return withPaths({ ...rest, body }, (path) => withKeysOf(body, path));
}

/** Compressed, and cut into pieces that each fit in a Secret. */
export function pack(content: Revision | SecretValues): Buffer[] {
  const packed = gzipSync(stringifyJson({ version: REVISION_VERSION, content }));
  const count = Math.ceil(packed.length / PART_BYTES);
  return Array.from({ length: count }, (_, index) => packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES));
}

/** The pieces must have been checked against their digests. */
export function unpack<T extends Revision | SecretValues>(pieces: readonly Buffer[]): T {
  const stored = parseJson(gunzipSync(Buffer.concat(pieces)).toString()) as unknown as { version: number; content: T };
  if (stored.version <= REVISION_VERSION) return stored.content;
  throw new NylError(
    `a stored revision has format version ${stored.version}, and this nyl reads up to ${REVISION_VERSION}`,
    {
      hint: 'a newer nyl wrote it; upgrade this one',
    },
  );
}
