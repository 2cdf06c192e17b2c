// Many charts prefer what `lookup` finds in their own Secret to the password that they are given, so a new password
// would never arrive. A render in which `lookup` finds none of the release's own objects shows what was given.
import { toApplied } from '../model/applied.js';
import { givenValueName } from '../model/desired.js';
import { digestOf } from '../model/digest.js';
import { describePath } from '../model/field-path.js';
import { hasSourceText, holesOf, sourceTextOf, toBytes } from '../model/generated.js';
import { isObject, type JsonObject, stringAt } from '../model/json.js';
import { once } from '../model/memo.js';
import { describeId, keyOf, type Resource, type ResourceId } from '../model/resource.js';
import { withValue } from '../model/tree.js';
import { fieldParts } from './generated-fields.js';

/** One key of the `data` of an object that the chart both prints and looks up. */
export interface DataKey {
  id: ResourceId;
  key: string;
  /** The name under which the inventory records it. */
  name: string;
  /** A digest of the value that the source gives. */
  digest: string;
  /** Its whole value, if nothing in it is generated. */
  value?: string;
  isUsersCertificate: boolean;
}

const NOTHING_GIVEN = 'generated';

type Recorded = Readonly<Record<string, string>>;

/** True if the chart printed this object at an earlier apply. Some print theirs only while `lookup` finds none. */
export const wasPrinted = (id: ResourceId, { data }: JsonObject, recorded: Recorded = {}) =>
  isObject(data) && Object.keys(data).some((key) => givenValueName(id, key) in recorded);

export type BodiesByKey = Pick<ReadonlyMap<string, JsonObject>, 'get'>;

export const idIn = (namespace: string, { group, kind, name, ...id }: ResourceId): ResourceId => ({
  group,
  kind,
  namespace: id.namespace ?? namespace,
  name,
});

/** The bodies of those of a chart's objects that are among `ids`. Each is parsed when it is first asked for. */
export function bodiesOf(resources: readonly Resource[], namespace: string, ids: readonly ResourceId[]): BodiesByKey {
  const keys = new Set(ids.map(keyOf));
  const keyed = resources.map((resource) => [keyOf(idIn(namespace, resource)), resource] as const);
  const bodies = new Map(keyed.map(([key, resource]) => [key, once(() => toApplied(resource.body))]));
  return { get: (key) => (keys.has(key) ? bodies.get(key)?.() : undefined) };
}

/** `first` and `second` are from the two pinned renders in which the chart finds none of `ids`. */
export function dataKeysOf(ids: readonly ResourceId[], first: BodiesByKey, second: BodiesByKey): DataKey[] {
  return ids.flatMap((id) => {
    const body = first.get(keyOf(id));
    if (!body || !isObject(body.data)) return [];
    return Object.keys(body.data).map((key): DataKey => {
      const [a = '', b = ''] = [first, second].map((bodies) => stringAt(bodies.get(keyOf(id)), 'data', key) ?? '');
      const parts = fieldParts(body, ['data', key], toBytes(a), toBytes(b));
      const remade = holesOf(parts).filter(({ kind, ca }) => kind === 'hash' || ca);
      const isGiven = (a === b && a !== '') || hasSourceText(parts) || remade.length > 0;
      return {
        id,
        key,
        name: givenValueName(id, key),
        digest: isGiven ? digestOf([sourceTextOf(parts), remade.map(({ inputs }) => inputs)]) : NOTHING_GIVEN,
        value: a === b ? a : undefined,
        isUsersCertificate: remade.some(({ ca }) => ca),
      };
    });
  });
}

/**
 * The keys for which the chart must not see what is live: the source has given another value since the last apply, or
 * the key is new and missing from `printed`, because the chart copies all of the live data.
 */
export function changedKeys(keys: readonly DataKey[], printed: BodiesByKey, recorded: Recorded | undefined): DataKey[] {
  const hasChanged = ({ id, key, name, digest }: DataKey) => {
    if (!recorded) return false;
    if (name in recorded) return digest !== NOTHING_GIVEN && recorded[name] !== digest;
    return stringAt(printed.get(keyOf(id)), 'data', key) === undefined;
  };
  const changed = keys.filter(hasChanged);
  // A new certificate needs its new private key.
  const withCertificate = new Set(changed.filter(({ isUsersCertificate }) => isUsersCertificate).map(({ id }) => id));
  return keys.filter((each) => changed.includes(each) || withCertificate.has(each.id));
}

/** A looked-up object, with the values of `keys` as `given` has them. */
export function withGiven(
  object: JsonObject,
  id: ResourceId,
  keys: readonly DataKey[],
  given: BodiesByKey,
): JsonObject {
  const own = keys.filter((each) => keyOf(each.id) === keyOf(id));
  const givenFor = (key: string) => stringAt(given.get(keyOf(id)), 'data', key);
  return own.reduce((rest, { key }) => withValue(rest, ['data', key], givenFor(key)), object);
}

/** Tells of the given values that the chart passes over. */
export function passedOverNotes(keys: readonly DataKey[], printed: BodiesByKey): string[] {
  return keys.flatMap(({ id, key, value }) => {
    if (!value || (stringAt(printed.get(keyOf(id)), 'data', key) ?? value) === value) return [];
    const where = `${describeId(id)} keeps its live ${describePath(['data', key])}`;
    return `${where}, which the chart prefers to the value that it is given; the next change of that value replaces it`;
  });
}
