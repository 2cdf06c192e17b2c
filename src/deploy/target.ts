import { randomUUID } from 'node:crypto';
import type { ClusterSpec } from '../generated/deployment.js';
import type { Cluster } from '../kube/cluster.js';
import { clusterSettings, connect } from '../kube/connect.js';
import { Schemas } from '../kube/schemas.js';
import type { DesiredSource } from '../model/desired.js';
import type { Location } from '../model/errors.js';
import { NylError } from '../model/errors.js';
import { Redactor } from '../model/redactor.js';
import type { Session } from '../model/session.js';
import type { Permissions, PlanOptions } from '../plan/input.js';
import { checkPermits } from '../plan/removals/protection.js';
import type { DeployResult, Outcome, ResultContext, WriteLog } from '../report/deploy-result.js';
import { InventoryStore } from '../state/inventory-store.js';
import type { Owner } from '../state/owner.js';
import { nameOf } from '../state/owner.js';
import type { Provenance } from '../state/revisions/history.js';

/** What a deploy needs to know of the Deployment. */
export interface DeploymentSettings extends Owner {
  cluster: ClusterSpec;
  prune?: boolean;
  retired?: readonly string[];
  history?: number;
  /** For messages. */
  location?: Location;
}

export interface RunOptions extends Permissions, Pick<PlanOptions, 'retired'> {
  /** `false` keeps the order, but waits only for CRDs and hooks. */
  wait?: boolean;
  /** Replaces each application's own `timeout`. */
  timeoutMs?: number;
  /** Print the logs of the containers that failed. */
  logs?: boolean;
  /** Where the account may not make a dry run, objects are compared without one. */
  isReadOnly?: boolean;
}

export interface TargetOptions extends RunOptions {
  context?: string;
  /** An absolute path. */
  kubeconfig?: string;
  /** Asked only if something is written. It must give the same answer each time. */
  provenance?(): Promise<Provenance>;
  signal?: AbortSignal;
}

/** A deployment and the cluster that it goes to. */
export interface Target extends Pick<TargetOptions, 'provenance'> {
  session: Session;
  source: DesiredSource;
  owner: Owner;
  /** Of the Deployment, for messages. */
  location?: Location;
  cluster: Cluster;
  store: InventoryStore;
  /** How many revisions to keep of each application. Unknown without a checkout. */
  history?: number;
  /** For writes. A dry run reads its own, since the run may change a CRD. */
  schemas: Schemas;
  /** The names that were made from a secret. */
  secretNames: Redactor;
  options: RunOptions;
  /** The run installs a webhook, or perhaps its server, which may take a while to answer. */
  expectsWebhooks?: boolean;
  /** Receives each write that the server has accepted. */
  writes?: WriteLog;
  /** Once it aborts, no more is written. */
  signal?: AbortSignal;
}

/** Connects to the deployment's cluster for the time of `work`. */
export async function withTarget<T>(
  session: Session,
  deployment: DeploymentSettings,
  source: DesiredSource,
  given: TargetOptions,
  work: (target: Target) => Promise<T>,
): Promise<T> {
  checkPermits(given.pruneProtected ?? []);
  const cluster = await connect(session, clusterSettings(deployment.cluster, given));
  try {
    const owner = { name: deployment.name, environment: deployment.environment };
    return await work({
      session,
      source,
      owner,
      location: deployment.location,
      cluster,
      store: new InventoryStore(cluster, owner, deployment.cluster.stateNamespace),
      history: deployment.history,
      provenance: given.provenance,
      schemas: new Schemas(cluster),
      secretNames: new Redactor(),
      options: { ...given, prune: given.prune ?? deployment.prune, retired: deployment.retired },
      signal: given.signal,
    });
  } finally {
    await cluster.close();
  }
}

export function requireName({ owner, location }: Target, verb: string): void {
  if (owner.name !== undefined) return;
  throw new NylError(`a deployment without a name cannot ${verb}, since others may share its inventory`, {
    location,
    hint: 'set metadata.name, and apply once with --adopt',
  });
}

/** The planner reads neither the clock nor a random source, so it is given both. */
export function planOptions({ options, owner, store, source }: Target): PlanOptions {
  const { stubSecrets } = source;
  return { ...options, owner, stateNamespace: store.namespace, stubSecrets, now: Date.now(), seed: randomUUID() };
}

/** A result, and the faults that it tells of. */
export interface Report {
  result: DeployResult;
  errors: readonly NylError[];
}

export function resultContext(
  target: Target,
  errors: readonly NylError[] = [],
  outcomes?: Map<string, Outcome>,
): ResultContext {
  const { owner, cluster, session, secretNames, writes } = target;
  const { environment } = owner;
  return {
    deployment: nameOf(owner),
    environment,
    context: cluster.context,
    redactor: session.redactor,
    secretNames,
    errors,
    outcomes,
    writes,
  };
}

const DEAD_WEBHOOK_RETRY_MS = 3000;

/** The options of a request that writes. */
export const sending = ({ signal, expectsWebhooks }: Target) => ({
  signal,
  webhookRetryMs: expectsWebhooks ? undefined : DEAD_WEBHOOK_RETRY_MS,
});
