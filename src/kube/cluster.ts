import { randomInt } from 'node:crypto';
import { NylError } from '../model/errors.js';
import { FIELD_MANAGER } from '../model/field-manager.js';
import { isObject, type JsonObject, objectsAt, stringAt } from '../model/json.js';
import { describeId, groupOf, type ResourceId } from '../model/resource.js';
import { retryOnFailure } from '../model/retry.js';
import type { ApiRequest, Client } from './client.js';
import {
  apiVersionOf,
  type Core,
  type Discovery,
  discover,
  type KindRef,
  readCore,
  type ServedKind,
  versionPath,
} from './discovery.js';
import { hasStatus, isNotFound } from './errors.js';

const PAGE_SIZE = 500;
const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

/** An object, in the version given, or else in the one that the server prefers. */
export type ObjectRef = ResourceId & { version?: string };

export type RequestOptions = Pick<ApiRequest, 'signal' | 'urgent' | 'retryMs' | 'webhookRetryMs'>;

export interface ListOptions extends RequestOptions {
  /** All namespaces, if left out. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Items then have only `apiVersion`, `kind` and `metadata`. */
  metadataOnly?: boolean;
}

export interface LogOptions extends Pick<RequestOptions, 'signal'> {
  container: string;
  /** Asks for the logs from before the container's last restart. */
  previous: boolean;
  tailLines: number;
}

export interface WriteOptions extends RequestOptions {
  dryRun?: boolean;
  fieldManager?: string;
  /** The answer need have only `metadata`. */
  metadataOnly?: boolean;
}

export interface DeleteOptions extends RequestOptions {
  dryRun?: boolean;
  /** Another object of the same name is left alone. */
  uid?: string;
  /** The deletion fails with 409 if the object has changed since. */
  resourceVersion?: string;
  propagation?: 'Background' | 'Foreground' | 'Orphan';
}

export function refOf(body: JsonObject): ObjectRef {
  const apiVersion = stringAt(body, 'apiVersion') ?? '';
  return {
    group: groupOf(apiVersion),
    version: apiVersion.slice(apiVersion.indexOf('/') + 1),
    kind: stringAt(body, 'kind') ?? '',
    namespace: stringAt(body, 'metadata', 'namespace') || undefined,
    name: stringAt(body, 'metadata', 'name') ?? '',
  };
}

function segment(name: string): string {
  if (name !== '' && name !== '.' && name !== '..' && !/[/%]/.test(name)) return encodeURIComponent(name);
  throw new NylError(`"${name}" cannot be the name of an object`, { hint: 'choose a name without "/" and "%"' });
}

function collectionPath(served: ServedKind, namespace: string | undefined): string {
  const scope = served.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${versionPath(served)}${scope}/${served.plural}`;
}

function objectPath(served: ServedKind, { namespace, name }: ObjectRef): string {
  return `${collectionPath(served, namespace ?? 'default')}/${segment(name)}`;
}

/** With a name from the server, a request that is sent twice would make two objects. */
function withName(body: JsonObject): JsonObject {
  const prefix = stringAt(body, 'metadata', 'generateName');
  if (!prefix || !isObject(body.metadata) || body.metadata.name) return body;
  const letters = 'bcdfghjklmnpqrstvwxz2456789';
  const suffix = Array.from({ length: 5 }, () => letters[randomInt(letters.length)]).join('');
  return { ...body, metadata: { ...body.metadata, name: prefix.slice(0, 58) + suffix } };
}

function writing({ dryRun, fieldManager = FIELD_MANAGER }: WriteOptions) {
  return { dryRun: dryRun ? 'All' : undefined, fieldManager, fieldValidation: 'Strict' };
}

/** The objects of one cluster. A namespaced object that names no namespace is in `default`. */
export class Cluster {
  #core: Promise<Core> | undefined;
  #discovery: Promise<Discovery> | undefined;
  #recheck: Promise<Discovery> | undefined;

  constructor(
    readonly client: Client,
    /** The kubeconfig context and the server's address, for messages. */
    readonly context: string,
    readonly server: string,
    readonly close: () => Promise<void>,
  ) {}

  discovery(): Promise<Discovery> {
    return this.#discovery ?? this.refreshDiscovery();
  }

  /** Call it once new CRDs are established. */
  refreshDiscovery(): Promise<Discovery> {
    const read = () => readCore(this.client);
    const unlessBroken = (core: Core) => (core.versions.some(({ broken }) => broken) ? read() : core);
    this.#core = this.#core?.then(unlessBroken, read) ?? read();
    this.#discovery = discover(this.client, this.#core);
    return this.#discovery;
  }

  /** Undefined if the object or its kind does not exist. A forbidden read throws. */
  async get(ref: ObjectRef, options: RequestOptions = {}): Promise<JsonObject | undefined> {
    const served = await this.#readable(ref);
    if (!served) return undefined;
    const request = { ...options, action: `read ${describeId(ref)}`, path: objectPath(served, ref), answerKind: /./ };
    return this.#unlessAbsent(ref, () => this.client.request(request));
  }

  /** Empty if the kind does not exist. A forbidden read throws. */
  async list(ref: KindRef, options: ListOptions = {}): Promise<JsonObject[]> {
    const served = await this.#readable(ref);
    if (!served) return [];
    const { namespace, labelSelector, fieldSelector, metadataOnly } = options;
    const request = {
      ...options,
      action: `list ${served.plural}${served.namespaced && namespace ? ` in ${namespace}` : ''}`,
      path: collectionPath(served, namespace),
      accept: metadataOnly ? METADATA_LIST : undefined,
      answerKind: /./,
    };
    const read = async (limit?: string, from?: string): Promise<JsonObject[]> => {
      const query = { labelSelector, fieldSelector, limit, continue: from };
      const page = await this.#unlessAbsent({ ...served, name: '' }, () => this.client.request({ ...request, query }));
      const next = stringAt(page, 'metadata', 'continue');
      return objectsAt(page, 'items').concat(next ? await read(limit, next) : []);
    };
    // A compaction between two pages expires the token. As in client-go, the list is then read in one piece.
    const items = await read(String(PAGE_SIZE)).catch((error) =>
      hasStatus(error, 410) ? read() : Promise.reject(error),
    );
    // Items of a list do not say what they are.
    return items.map((item) => Object.assign(item, { apiVersion: apiVersionOf(served), kind: served.kind }));
  }

  /** The last lines that a container of `pod` has written. */
  async logs(pod: ObjectRef, { container, previous, tailLines, signal }: LogOptions): Promise<string> {
    return this.client.text({
      action: `read the logs of ${describeId(pod)}`,
      path: `${objectPath((await this.discovery()).require(pod), pod)}/log`,
      query: { container, previous: String(previous), tailLines: String(tailLines) },
      accept: '*/*',
      retryMs: 0,
      signal,
    });
  }

  /** Server-side apply. Unknown fields are always errors in it. */
  apply(body: JsonObject, options: WriteOptions & { force?: boolean } = {}): Promise<JsonObject> {
    // An apply refuses unknown fields even with Ignore. Strict would parse the body again, only to find duplicate keys.
    const query = { ...writing(options), fieldValidation: 'Ignore', force: options.force ? 'true' : undefined };
    const contentType = 'application/apply-patch+yaml';
    const accept = options.metadataOnly ? METADATA : undefined;
    return this.#write('apply', refOf(body), { ...options, method: 'PATCH', accept, contentType, query, body });
  }

  /** A list is a JSON patch (RFC 6902), and a map is a merge patch (RFC 7386). */
  patch(ref: ObjectRef, body: JsonObject | JsonObject[], options: WriteOptions = {}): Promise<JsonObject> {
    const contentType = `application/${Array.isArray(body) ? 'json' : 'merge'}-patch+json`;
    return this.#write('patch', ref, { ...options, method: 'PATCH', contentType, query: writing(options), body });
  }

  /** Replaces the object. With `metadata.resourceVersion`, it fails with 409 if the object has changed since. */
  update(body: JsonObject, options: WriteOptions = {}): Promise<JsonObject> {
    return this.#write('update', refOf(body), { ...options, method: 'PUT', query: writing(options), body });
  }

  async create(manifest: JsonObject, options: WriteOptions = {}): Promise<JsonObject> {
    const body = withName(manifest);
    const ref = refOf(body);
    const path = collectionPath((await this.discovery()).require(ref), ref.namespace ?? 'default');
    let mayHaveArrived = false;
    const onDoubt = () => {
      mayHaveArrived = true;
    };
    try {
      const action = `create ${describeId(ref)}`;
      return await this.client.request({
        ...options,
        action,
        method: 'POST',
        accept: options.metadataOnly ? METADATA : undefined,
        path,
        query: writing(options),
        body,
        onDoubt,
      });
    } catch (error) {
      const created = mayHaveArrived && hasStatus(error, 409) && (await this.get(ref, options));
      if (!created) throw error;
      return created;
    }
  }

  /** False if there was nothing to delete. Finalizers can keep the object for a while after this. */
  async delete(ref: ObjectRef, options: DeleteOptions = {}): Promise<boolean> {
    if (!(await this.#readable(ref))) return false;
    const { uid, resourceVersion, dryRun, propagation = 'Background' } = options;
    const body = {
      preconditions: { ...(uid && { uid }), ...(resourceVersion && { resourceVersion }) },
      propagationPolicy: propagation,
      dryRun: dryRun ? ['All'] : [],
    };
    try {
      const send = () => this.#write('delete', { ...ref, version: undefined }, { ...options, method: 'DELETE', body });
      return (await this.#unlessAbsent(ref, send)) !== undefined;
    } catch (error) {
      if (hasStatus(error, 409) && /UID in/.test(error.detail)) return false;
      throw error;
    }
  }

  /**
   * Undefined if the API server says that the object does not exist, or if its CRD has been deleted since discovery.
   * Any other 404 may come from a gateway, so it is tried again, and is then an error.
   */
  #unlessAbsent(ref: ObjectRef, send: () => Promise<JsonObject>): Promise<JsonObject | undefined> {
    const attempt = () =>
      send().catch(async (error) => {
        if (isNotFound(error, ref.name) || (hasStatus(error, 404) && (await this.#isKindGone(ref)))) return undefined;
        throw error;
      });
    return retryOnFailure(attempt, () => ({
      retries: 3,
      minTimeout: 100,
      shouldRetry: ({ error }) => hasStatus(error, 404),
    }));
  }

  async #isKindGone({ group, kind }: KindRef): Promise<boolean> {
    this.#recheck ??= discover(this.client).finally(() => {
      this.#recheck = undefined;
    });
    return (await this.#recheck).find({ group, kind }) === undefined;
  }

  /** An object exists whether or not the version asked for is served, so any other version will do. */
  async #readable(ref: KindRef): Promise<ServedKind | undefined> {
    const discovery = await this.discovery();
    return discovery.find(ref) ?? discovery.find({ group: ref.group, kind: ref.kind });
  }

  async #write(verb: string, ref: ObjectRef, request: Omit<ApiRequest, 'action' | 'path'>): Promise<JsonObject> {
    const path = objectPath((await this.discovery()).require(ref), ref);
    return this.client.request({ ...request, action: `${verb} ${describeId(ref)}`, path });
  }
}
