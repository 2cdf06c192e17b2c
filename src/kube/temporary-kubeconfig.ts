import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringifyJson } from '../model/json.js';

/** A private kubeconfig with one context, for the length of `use`. It must hold no credential of the cluster. */
export async function withTemporaryKubeconfig<T>(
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
  const folder = mkdtempSync(join(tmpdir(), 'nyl-'));
  try {
    const path = join(folder, 'kubeconfig');
    writeFileSync(path, stringifyJson(config, 2), { mode: 0o600 });
    return await use(path);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
