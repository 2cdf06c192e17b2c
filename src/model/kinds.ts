import { REMOVED_APIS, RETIRED_SCOPES, type RemovedApi, SERVED_SINCE } from './kubernetes/history.js';
import current from './kubernetes/scopes.json' with { type: 'json' };
import { memo, once } from './memo.js';
import { groupOf } from './resource.js';

export type Scope = 'Namespaced' | 'Cluster';

/** The last release whose removed betas were all on by default. */
const LAST_DEFAULT_BETA_REMOVAL = 32;

const scopes = once(() => {
  const present = Object.entries(current).map(([apiVersion, kinds]) => [groupOf(apiVersion), kinds] as const);
  const entries = [...present, ...Object.entries(RETIRED_SCOPES)].flatMap(([group, kinds]) =>
    Object.entries(kinds).map(([kind, scope]) => [`${group}/${kind}`, scope as Scope] as const),
  );
  return new Map(entries);
});

/** Undefined for a kind that Kubernetes itself does not define. */
export function builtInScope({ group, kind }: { group: string; kind: string }): Scope | undefined {
  return scopes().get(`${group}/${kind}`);
}

/** Neither an alpha nor a beta. */
export const isStable = (apiVersion: string) => /v\d+$/.test(apiVersion);

/** 34 for `1.34.2` and for `v1.34`. */
export function minorVersion(kubeVersion: string): number {
  return Number.parseInt(kubeVersion.split('.')[1] ?? '', 10);
}

export function findRemoval(apiVersion: string, kind: string): RemovedApi | undefined {
  return REMOVED_APIS.find((api) => api.apiVersion === apiVersion && api.kinds.includes(kind));
}

/** The first minor version that serves a kind under this API version, or 0 for one that has long been there. */
export function servedSince(apiVersion: string, kind: string): number {
  return SERVED_SINCE[`${apiVersion}/${kind}`] ?? SERVED_SINCE[apiVersion] ?? 0;
}

const defaultApis = once(() => [
  ...Object.entries(current)
    .filter(([apiVersion]) => isStable(apiVersion))
    .map(([apiVersion, kinds]) => ({ apiVersion, kinds: Object.keys(kinds), removed: Number.POSITIVE_INFINITY })),
  ...REMOVED_APIS.filter(({ apiVersion, removed }) => /beta/.test(apiVersion) && removed <= LAST_DEFAULT_BETA_REMOVAL),
]);

const served = new Map<number, ReadonlySet<string>>();

/** Each `group/version` and `group/version/Kind` that a cluster of that version serves with default settings. */
export function builtInApis(kubeVersion: string): ReadonlySet<string> {
  const minor = minorVersion(kubeVersion);
  const namesOf = ({ apiVersion, kinds }: { apiVersion: string; kinds: string[] }) =>
    kinds.flatMap((kind) => (minor >= servedSince(apiVersion, kind) ? [apiVersion, `${apiVersion}/${kind}`] : []));
  return memo(
    served,
    minor,
    () =>
      new Set(
        defaultApis()
          .filter(({ removed }) => minor < removed)
          .flatMap(namesOf),
      ),
  );
}

export function servesBuiltIn(api: string, kubeVersion: string): boolean {
  return builtInApis(kubeVersion).has(api);
}
