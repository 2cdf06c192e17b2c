import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringifyJson } from '../model/json.js';
import { withTemporaryFolder } from '../system/files.js';

/** A private kubeconfig with one context, for the length of `use`. It must hold no credential of the cluster. */
export function withTemporaryKubeconfig<T>(
  name: string,
  entries: { context: { cluster: string; user?: string; namespace?: string }; cluster?: object; user?: object },
  use: (path: string) => Promise<T>,
): Promise<T> {
  const { context, cluster, user } = entries;
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context }],
    clusters: cluster && [{ name: context.cluster, cluster }],
    users: user && [{ name: context.user, user }],
  };
  return withTemporaryFolder((folder) => {
    const path = join(folder, 'kubeconfig');
    writeFileSync(path, stringifyJson(config, 2), { mode: 0o600 });
    return use(path);
  });
}
