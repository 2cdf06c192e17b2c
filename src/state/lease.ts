import { setMaxListeners } from 'node:events';
import type { Cluster } from '../kube/cluster.js';
import { ApiError, hasStatus, isNotFound } from '../kube/errors.js';
import { acquireLease, isRenewed } from '../kube/lease.js';
import { onlyIfAbsent } from '../model/applied.js';
import type { JsonObject } from '../model/json.js';
import { namespaceId } from '../model/objects.js';
import type { Session } from '../model/session.js';
import { rethrowWithStateHint } from './inventory-store.js';
import type { Owner } from './owner.js';
import { nameOf, ownerId, slug } from './owner.js';

export interface LeaseHolder {
  session: Session;
  cluster: Cluster;
  owner: Owner;
  /** The state namespace. If it is missing, it is created. */
  namespace: string;
  /** Its manifest, if the deployment has it among its own objects. */
  namespaceManifest?: JsonObject;
  /** The deployment has stored nothing there yet. */
  isFirstRun?: boolean;
  /** For how long to wait for another run. */
  waitMs?: number;
  signal?: AbortSignal;
}

export function leaseRef(owner: Owner, namespace: string) {
  const name = `nyl.${slug(nameOf(owner), 40)}.${ownerId(owner)}`;
  return { group: 'coordination.k8s.io', kind: 'Lease', namespace, name };
}

/** For a run that cannot take the Lease. True if another run has it, and keeps renewing it. */
export function isLeaseInUse({ cluster, owner, namespace, signal }: LeaseHolder): Promise<boolean> {
  return isRenewed(cluster, leaseRef(owner, namespace), signal);
}

function acquire({ session, cluster, owner, namespace, waitMs, signal }: LeaseHolder) {
  return acquireLease(cluster, {
    ...leaseRef(owner, namespace),
    signal,
    waitMs,
    onWait: (holder) => session.reporter.info(`waiting for another run (${holder}) to release the Lease`),
  });
}

/** False if the server, or a gateway before it, will not say. */
function isNamespaceMissing({ cluster, namespace, signal }: LeaseHolder): Promise<boolean> {
  return cluster.get(namespaceId(namespace), { signal }).then(
    (found) => found === undefined,
    (error) => (error instanceof ApiError ? false : Promise.reject(error)),
  );
}

async function createNamespace({ cluster, namespace, namespaceManifest }: LeaseHolder): Promise<void> {
  const body = namespaceManifest ?? { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } };
  await cluster.apply(onlyIfAbsent(body)).catch((error) => hasStatus(error, 409) || rethrowWithStateHint(error));
}

/** Runs `work` while no other run of the deployment does. Its signal also aborts if the Lease is lost. */
export async function withLease<T>(holder: LeaseHolder, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  // Asking first only saves time: the server is slow to refuse a Lease in a missing namespace.
  if (holder.isFirstRun && (await isNamespaceMissing(holder))) await createNamespace(holder);
  const lease = await acquire(holder).catch(async (error) => {
    if (!isNotFound(error, holder.namespace)) rethrowWithStateHint(error);
    await createNamespace(holder);
    return acquire(holder);
  });
  const signal = AbortSignal.any([lease.signal, ...(holder.signal ? [holder.signal] : [])]);
  setMaxListeners(0, signal);
  try {
    return await work(signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    await lease.release();
  }
}
