import { distance } from 'fastest-levenshtein';
import type { Capabilities } from '../model/chart.js';
import { NylError } from '../model/errors.js';
import { type JsonObject, objectsAt, stringAt } from '../model/json.js';
import { memo } from '../model/memo.js';
import { groupKind } from '../model/resource.js';
import { didYouMean } from '../model/suggest.js';
import type { Client } from './client.js';
import { ApiError, UnknownKindError } from './errors.js';

/** A kind, in the version given, or else in the one that the server prefers. */
export interface KindRef {
  group: string;
  kind: string;
  version?: string;
}

export interface ServedKind extends Required<KindRef> {
  plural: string;
  namespaced: boolean;
}

interface ServedVersion {
  group: string;
  version: string;
  kinds: ServedKind[];
  /** Such as `Scale`. Helm counts them among the capabilities. */
  subresourceKinds: string[];
  /** An aggregated API whose server does not answer. */
  broken: boolean;
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

export function apiVersionOf({ group, version }: { group: string; version: string }): string {
  return group ? `${group}/${version}` : version;
}

export function versionPath(served: { group: string; version: string }): string {
  return `/${served.group ? 'apis' : 'api'}/${apiVersionOf(served)}`;
}

/** What the cluster served at one moment. */
export class Discovery {
  readonly #byKind = new Map<string, ServedKind[]>();

  constructor(
    private readonly kubeVersion: string,
    private readonly versions: readonly ServedVersion[],
  ) {
    for (const served of this.kinds) memo(this.#byKind, groupKind(served), () => []).push(served);
  }

  /** Every kind in each of its versions, the preferred version first. */
  get kinds(): ServedKind[] {
    return this.versions.flatMap(({ kinds }) => kinds);
  }

  get capabilities(): Capabilities {
    const apiVersions = this.versions.flatMap((served) => {
      const kinds = [...served.kinds.map(({ kind }) => kind), ...served.subresourceKinds];
      return [apiVersionOf(served), ...kinds.map((kind) => `${apiVersionOf(served)}/${kind}`)];
    });
    return { kubeVersion: this.kubeVersion, apiVersions: [...new Set(apiVersions)].sort() };
  }

  versionsOf(ref: KindRef): string[] {
    return this.#byKind.get(groupKind(ref))?.map(({ version }) => version) ?? [];
  }

  /** Undefined if the cluster has no such kind. Throws if that cannot be known, because the kind's API is down. */
  find(ref: KindRef): ServedKind | undefined {
    const fits = ({ version }: { version: string }) => !ref.version || version === ref.version;
    const served = this.#byKind.get(groupKind(ref))?.find(fits);
    const broken = !served && this.versions.find((each) => each.broken && each.group === ref.group && fits(each));
    if (!broken) return served;
    throw new NylError(`the API ${apiVersionOf(broken)}, which ${ref.kind} needs, is unavailable`, {
      hint: `\`kubectl describe apiservice ${broken.version}.${broken.group}\` says why`,
    });
  }

  require(ref: KindRef): ServedKind {
    const served = this.find(ref);
    if (served) return served;
    const { group, kind, version } = ref;
    const name = version ? `${kind} in ${apiVersionOf({ group, version })}` : groupKind(ref);
    throw new UnknownKindError(`the cluster does not serve ${name}`, { hint: this.#hintFor(ref) });
  }

  /** True if the cluster serves a kind in the same group whose name is at most two letters off. */
  hasNearMiss({ group, kind }: KindRef): boolean {
    const isNear = (other: string) => other !== kind && distance(other.toLowerCase(), kind.toLowerCase()) <= 2;
    return this.kinds.some((served) => served.group === group && isNear(served.kind));
  }

  #hintFor({ group, kind }: KindRef): string {
    const elsewhere = this.kinds.filter((served) => served.kind === kind).map(apiVersionOf);
    if (elsewhere.length > 0) return `it serves ${kind} in ${elsewhere.join(', ')}`;
    const siblings = this.kinds.filter((served) => served.group === group).map((served) => served.kind);
    const guess = didYouMean(kind, siblings);
    return guess ?? 'install its CustomResourceDefinition first, or add it to dependsOn';
  }
}

function fromAggregated(list: JsonObject): ServedVersion[] {
  const kindOf = (resource: JsonObject) => stringAt(resource, 'responseKind', 'kind') ?? '';
  return objectsAt(list, 'items').flatMap((item) =>
    objectsAt(item, 'versions').map((entry) => {
      const [group, version] = [stringAt(item, 'metadata', 'name') ?? '', String(entry.version)];
      const resources = objectsAt(entry, 'resources');
      const subresources = resources.flatMap((resource) => objectsAt(resource, 'subresources'));
      const kinds = resources.filter(kindOf).map((resource) => ({
        group,
        version,
        kind: kindOf(resource),
        plural: String(resource.resource),
        namespaced: resource.scope === 'Namespaced',
      }));
      const subresourceKinds = subresources.map(kindOf).filter(Boolean);
      return { group, version, kinds, subresourceKinds, broken: entry.freshness === 'Stale' };
    }),
  );
}

const BROKEN_API_RETRY_MS = 1000;

async function readVersion(client: Client, group: string, version: string): Promise<ServedVersion> {
  const served = { group, version };
  const request = {
    action: `discover ${apiVersionOf(served)}`,
    path: versionPath(served),
    answerKind: /^APIResourceList$/,
  };
  const list = await client.request({ ...request, retryMs: BROKEN_API_RETRY_MS }).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
  });
  const resources = objectsAt(list ?? null, 'resources');
  const isSubresource = ({ name }: JsonObject) => String(name).includes('/');
  const kinds = resources
    .filter((resource) => !isSubresource(resource))
    .map(({ kind, name, namespaced }) => ({
      ...served,
      kind: String(kind),
      plural: String(name),
      namespaced: namespaced === true,
    }));
  const subresourceKinds = resources.filter(isSubresource).map(({ kind }) => String(kind));
  return { ...served, kinds, subresourceKinds, broken: !list };
}

async function readRoot(client: Client, path: '/api' | '/apis'): Promise<ServedVersion[]> {
  const root = await client.request({
    action: "discover the cluster's APIs",
    path,
    accept: AGGREGATED,
    answerKind: /^API/,
  });
  if (root.kind === 'APIGroupDiscoveryList') return fromAggregated(root);
  // Before Kubernetes 1.27, each version has to be asked for its kinds.
  if (path === '/api') return [await readVersion(client, '', 'v1')];
  return Promise.all(
    objectsAt(root, 'groups').flatMap((group) =>
      objectsAt(group, 'versions').map(({ version }) => readVersion(client, String(group.name), String(version))),
    ),
  );
}

/** The part of discovery that nothing installed in a cluster can change. */
export interface Core {
  kubeVersion: string;
  versions: ServedVersion[];
}

export async function readCore(client: Client): Promise<Core> {
  const [version, versions] = await Promise.all([
    client.request({ action: "read the cluster's version", path: '/version' }),
    readRoot(client, '/api'),
  ]);
  return { kubeVersion: String(version.gitVersion).replace(/^v/, ''), versions };
}

export async function discover(client: Client, core = readCore(client)): Promise<Discovery> {
  const [{ kubeVersion, versions }, groups] = await Promise.all([core, readRoot(client, '/apis')]);
  return new Discovery(kubeVersion, [...versions, ...groups]);
}
