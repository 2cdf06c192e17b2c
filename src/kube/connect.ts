import type { SshSpec } from '../generated/deployment.js';
import { NylError } from '../model/errors.js';
import { stringAt } from '../model/json.js';
import type { Session } from '../model/session.js';
import { readText } from '../system/files.js';
import { Client } from './client.js';
import { Cluster } from './cluster.js';
import { Credentials, readPem } from './credentials.js';
import { hasStatus } from './errors.js';
import { findKubeconfigs, selectAccess } from './kubeconfig.js';
import { parseProxy, proxyFromEnvironment } from './proxy.js';
import { Transport } from './transport.js';

export interface ClusterSettings {
  context?: string;
  /** An absolute path. */
  kubeconfig?: string;
  /** The uid of the kube-system namespace. Any other cluster is refused. */
  id?: string;
  ssh?: SshSpec;
  /** For how long a request is retried. */
  retryMs?: number;
}

async function checkIdentity({ client, context, server }: Cluster, expected: string): Promise<void> {
  const request = { action: 'check spec.cluster.id', path: '/api/v1/namespaces/kube-system' };
  const namespace = await client.request(request).catch((error) => {
    if (hasStatus(error, 403)) error.hint = 'let this account get the namespace kube-system';
    throw error;
  });
  const actual = stringAt(namespace, 'metadata', 'uid');
  if (actual === expected) return;
  throw new NylError(
    `context "${context}" (${server}) is the wrong cluster: its id is ${actual}, but spec.cluster.id is ${expected}`,
    { hint: 'choose the right context; if the cluster was rebuilt, update spec.cluster.id' },
  );
}

/** A cluster that has answered and has the right identity. Close it when done. */
export async function connect(session: Session, settings: ClusterSettings): Promise<Cluster> {
  const access = selectAccess(findKubeconfigs(settings.kubeconfig), settings.context);
  const read = async (path: string) => readText(path);
  const server = new URL(access.cluster.server);
  const ca = await readPem(read, access.cluster.caData, access.cluster.caFile);
  const proxy = access.cluster.proxyUrl || proxyFromEnvironment(server);
  const transport = new Transport({
    server,
    ca,
    tlsServerName: access.cluster.tlsServerName,
    insecure: access.cluster.skipTLSVerify,
    proxy: proxy ? parseProxy(proxy) : undefined,
  });
  const credentials = new Credentials(session, access, read, ca);
  const client = new Client(session, transport, credentials, { server: server.origin, retryMs: settings.retryMs });
  const cluster = new Cluster(client, access.context, server.origin, () => client.close());
  try {
    await Promise.all([cluster.discovery(), settings.id && checkIdentity(cluster, settings.id)]);
    return cluster;
  } catch (error) {
    await cluster.close();
    throw error;
  }
}
