// The discovery documents that Helm gets from the gateway. They are made from capabilities, not read from the cluster.
import type { JsonObject } from '../model/json.js';
import { memo } from '../model/memo.js';
import { groupOf } from '../model/resource.js';

/**
 * Marks the resource names that the gateway makes up. Helm 4 asks whether each object that it rendered exists;
 * under such a name, that question is told apart from a `lookup` and never reaches the cluster.
 */
export const MADE_UP = 'made-up.';

const madeUpName = (kind: string) => MADE_UP + kind.toLowerCase();

/** The kinds of each `group/version`, from entries of the forms `group/version` and `group/version/Kind`. */
export function kindsByVersion(apis: readonly string[]): Map<string, Set<string>> {
  const versions = new Map<string, Set<string>>();
  for (const api of apis) {
    const [, apiVersion = api, kind] = /^(.*)\/([A-Z][^/]*)$/.exec(api) ?? [];
    const kinds = memo(versions, apiVersion, () => new Set());
    if (kind) kinds.add(kind);
  }
  return versions;
}

/** Those of `apis` whose kind is among the `likely`, and the `likely` ones that name their own group and version. */
export function narrowedTo(likely: readonly string[], apis: readonly string[]): string[] {
  const kinds = new Set(likely);
  const isLikely = (api: string) => kinds.has(api.slice(api.lastIndexOf('/') + 1));
  return [...apis.filter(isLikely), ...likely.filter((kind) => kind.includes('/'))];
}

export function versionDocument(kubeVersion: string): JsonObject {
  const [major = '', minor = ''] = kubeVersion.split('.');
  return { major, minor, gitVersion: `v${kubeVersion}` };
}

/** The answer to `/api` (the core group) or `/apis` (all others). */
export function rootDocument(apis: readonly string[], core: boolean): JsonObject {
  const groups = new Map<string, JsonObject[]>();
  for (const [apiVersion, kinds] of kindsByVersion(apis)) {
    const [group, version] = [groupOf(apiVersion), apiVersion.slice(apiVersion.indexOf('/') + 1)];
    if ((group === '') !== core) continue;
    const resources = [...kinds].map((kind) => ({
      resource: madeUpName(kind),
      singularResource: madeUpName(kind),
      responseKind: { group, version, kind },
      scope: 'Cluster',
      verbs: ['get'],
    }));
    memo(groups, group, () => []).push({ version, resources, freshness: 'Current' });
  }
  const items = [...groups].map(([name, versions]) => ({ metadata: { name }, versions }));
  return { apiVersion: 'apidiscovery.k8s.io/v2', kind: 'APIGroupDiscoveryList', items };
}

/** What `lookup` reads to find a kind's resource: the real ones, and made-up ones for kinds that are still to come. */
export function resourceList(
  groupVersion: string,
  served: readonly { kind: string; plural: string; namespaced: boolean }[],
  expected: Iterable<string>,
): JsonObject {
  const resources = [
    ...served.map(({ kind, plural, namespaced }) => ({ kind, name: plural, namespaced })),
    ...Array.from(expected, (kind) => ({ kind, name: madeUpName(kind), namespaced: false })),
  ];
  return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources };
}
