import { gunzipSync, gzipSync } from 'node:zlib';
import { digestOf } from '../model/digest.js';
import { NylError } from '../model/errors.js';
import type { Mask } from '../model/field-path.js';
import type { FieldRecord } from '../model/generated.js';
import { type JsonObject, stringAt } from '../model/json.js';
import type { Labels } from '../model/label-selector.js';
import { idOf } from '../model/objects.js';
import { describeId, type ResourceId } from '../model/resource.js';
import { nameOf, type Owner, ownerId, slug } from './owner.js';
import type { History } from './revisions/history.js';

const INVENTORY_VERSION = 2;

/** An object that nyl wrote, or was about to write. */
export interface Entry extends ResourceId {
  /** Absent until the server has confirmed that the object was created. */
  uid?: string;
  /** Of the manifest that was last applied. */
  digest?: string;
  /** With `writes`, the state in which that apply left the object. */
  resourceVersion?: string;
  writes?: string;
  /** Fields that hold or ever held a secret. None is taken out, since `kubectl rollout undo` can bring a value back. */
  masked?: readonly Mask[];
  /** Fields whose value a chart made at random. */
  generated?: readonly Mask[];
  /** Where the generated parts of its fields are. While a write is under way, for the old value and the new. */
  fields?: readonly FieldRecord[];
  /** Short digests of the paths that the source has had and dropped, newest first. `kubectl rollout undo` can bring one back. */
  dropped?: readonly string[];
  /** Under `restartOnChange`: a workload's random key, and the checksum that was last applied with it. */
  restart?: { key: string; checksum?: string };
  /** For a hook, the digest of the release that ran it, or `delete`. */
  hook?: string;
  /** A Job with a TTL that was seen to succeed, so it is not created again once the cluster has deleted it. */
  spent?: true;
  /** A Namespace that was there before, and is never deleted. */
  borrowed?: true;
}

export type HookEvent = 'install' | 'upgrade' | 'rollback';

/** One use of a chart, or with the id `""`, the application's objects that come from no chart. */
export interface ReleaseRecord {
  id: string;
  chart?: { name: string; version: string; release: string };
  /** Differs after each change. A hook's entry has that of the release that ran it. */
  digest: string;
  /** The digest of its pinned render. Format 1 has `unstable` in its place. */
  source?: string;
  /** The fields that differed between two renders: the position of an object, then a JSON pointer. */
  unstable?: string[];
  /** See `DesiredRelease`. */
  fingerprint?: string;
  inputs?: string;
  /** Names that the chart made at random, by the position of the object. */
  names?: Record<number, string>;
  /** See `ReleaseState`. An empty digest matches no value. */
  givenValues?: Record<string, string>;
  /** `.Release.Revision`, which counts its changes. It is 1 in format 1. */
  revision?: number;
  /** After a rollback, the highest that it has had. The next change counts on from there. */
  highestRevision?: number;
  /** What the chart was told as `.Release.IsUpgrade`. */
  isUpgrade: boolean;
  /** Set until the hooks of this event have all succeeded. */
  pending?: HookEvent;
}

export interface LastApply {
  /** ISO 8601. */
  time: string;
  /** `started` stays if the run was killed. */
  result: 'started' | 'succeeded' | 'failed' | 'deleted';
}

/** What nyl remembers of one application. */
export interface Inventory extends History {
  application: string;
  /** Its `metadata.labels`, for selectors. Format 1 has none. */
  labels?: Labels;
  dependsOn: readonly string[];
  lastApply: LastApply;
  /** Another tool runs the application now. nyl neither applies, prunes nor deletes it. */
  handedOver?: { to: string; at: string };
  releases: ReleaseRecord[];
  objects: Entry[];
}

export const INVENTORY_LABEL = 'nyl/inventory';
const DATA_KEY = 'inventory.json.gz';
const MAX_SECRET_BYTES = 2 ** 20;
/** What the server's answers add to an entry, compressed, with room for a weaker zlib than this Node's. */
const CONFIRMATION_BYTES = 90;

export const inventorySelector = (owner: Owner) => `${INVENTORY_LABEL}=${ownerId(owner)}`;

export function inventoryName(owner: Owner, application: string): string {
  const unique = digestOf([ownerId(owner), application]).slice(0, 12);
  return `nyl.${slug(nameOf(owner), 40)}.${slug(application, 63)}.${unique}`;
}

function textOf(owner: Owner, inventory: Inventory): string {
  const identity = { version: INVENTORY_VERSION, deployment: nameOf(owner), environment: owner.environment };
  return JSON.stringify({ ...identity, ...inventory });
}

/** True if the inventory will still fit in a Secret once all its objects are confirmed. */
export function fitsInSecret(owner: Owner, inventory: Inventory): boolean {
  const unconfirmed = inventory.objects.filter(({ uid }) => uid === undefined).length;
  const [text, room] = [textOf(owner, inventory), MAX_SECRET_BYTES - unconfirmed * CONFIRMATION_BYTES];
  return Buffer.byteLength(text) < room / 2 || gzipSync(text).length < room;
}

/** `inventory` with at most `count` dropped fields for each object. */
export function withDroppedUpTo(inventory: Inventory, count: number): Inventory {
  const objects = inventory.objects.map(({ dropped, ...entry }) =>
    dropped && count > 0 ? { ...entry, dropped: dropped.slice(0, count) } : entry,
  );
  return { ...inventory, objects };
}

export function toSecret(owner: Owner, namespace: string, inventory: Inventory): JsonObject {
  const name = inventoryName(owner, inventory.application);
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, labels: { [INVENTORY_LABEL]: ownerId(owner) } },
    type: INVENTORY_LABEL,
    data: { [DATA_KEY]: gzipSync(textOf(owner, inventory)).toString('base64') },
  };
}

function unpack(
  secret: JsonObject,
): (Inventory & { version: number; deployment: string; environment?: string }) | undefined {
  try {
    const packed = Buffer.from(stringAt(secret, 'data', DATA_KEY) ?? '', 'base64');
    return JSON.parse(gunzipSync(packed, { maxOutputLength: 64 * MAX_SECRET_BYTES }).toString());
  } catch {
    return undefined;
  }
}

/** The deployment and the environment that an inventory belongs to. */
export function ownerOf(secret: JsonObject): Owner {
  const stored = unpack(secret);
  return { name: stored?.deployment, environment: stored?.environment };
}

export function fromSecret(secret: JsonObject): Inventory {
  const stored = unpack(secret);
  const where = `the inventory in ${describeId(idOf(secret))}`;
  if (stored && stored.version > INVENTORY_VERSION) {
    throw new NylError(`${where} has format version ${stored.version}, and this nyl reads up to ${INVENTORY_VERSION}`, {
      hint: 'a newer nyl wrote it; upgrade this one',
    });
  }
  if (!Array.isArray(stored?.objects) || !Array.isArray(stored.releases)) {
    throw new NylError(`${where} is damaged`, {
      hint: 'delete that Secret and apply again; objects that had already left the source are then not pruned',
    });
  }
  const { version: _version, deployment: _deployment, environment: _environment, ...inventory } = stored;
  return inventory;
}

/** By application. */
export type Inventories = ReadonlyMap<string, Inventory>;

export function handedOverReason({ handedOver }: Inventory): string | undefined {
  return handedOver && `it was handed over to ${handedOver.to} on ${handedOver.at.slice(0, 10)}`;
}
