// Stands in for the kubelet and the workload controllers, which the test cluster lacks.
import { createInterface } from 'node:readline';

const now = () => new Date().toISOString().replace(/\.\d+/, '');
const holds = (type, reason = type, message = '') => ({ type, status: 'True', reason, message });

function replicaCounts({ metadata, spec: { replicas } }) {
  return { observedGeneration: metadata.generation, replicas, readyReplicas: replicas, availableReplicas: replicas };
}

const READY = {
  Deployment: (object) => ({
    ...replicaCounts(object),
    updatedReplicas: object.spec.replicas,
    conditions: [holds('Available'), holds('Progressing', 'NewReplicaSetAvailable')],
  }),
  StatefulSet: (object) => ({
    ...replicaCounts(object),
    updatedReplicas: object.spec.replicas,
    currentReplicas: object.spec.replicas,
  }),
  ReplicaSet: (object) => ({ ...replicaCounts(object), fullyLabeledReplicas: object.spec.replicas }),
  DaemonSet: ({ metadata }) => ({
    observedGeneration: metadata.generation,
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberReady: 1,
    numberAvailable: 1,
  }),
  Job: ({ spec }) => ({
    startTime: now(),
    completionTime: now(),
    succeeded: spec.completions ?? 1,
    conditions: [holds('SuccessCriteriaMet'), holds('Complete')],
  }),
  Pod: ({ spec }) =>
    spec.restartPolicy === 'Always' ? { phase: 'Running', conditions: [holds('Ready')] } : { phase: 'Succeeded' },
  PersistentVolumeClaim: () => ({ phase: 'Bound' }),
  Service: ({ spec }) => spec.type === 'LoadBalancer' && { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } },
};

const FAILED = {
  Deployment: ({ metadata }) => ({
    observedGeneration: metadata.generation,
    conditions: [{ ...holds('Progressing', 'ProgressDeadlineExceeded', 'the rollout has timed out'), status: 'False' }],
  }),
  Job: () => ({
    startTime: now(),
    failed: 1,
    conditions: ['FailureTarget', 'Failed'].map((type) => holds(type, 'BackoffLimitExceeded', 'too many failures')),
  }),
  Pod: () => ({ phase: 'Failed' }),
};

/**
 * Makes every workload ready, completes Jobs and binds claims, as soon as they appear or change.
 * `hold`, `fail` (Deployments, Jobs and Pods) and `release` take a kind and `namespace/name`, before or after the
 * object exists. `seen` lists `{kind, name, uid, generation}` for each new object and generation, in order by kind.
 */
export async function startKubelet(cluster) {
  const stopping = new AbortController();
  const orders = new Map();
  const seen = [];
  const known = new Set();

  async function settle(kind, object) {
    const name = `${object.metadata.namespace}/${object.metadata.name}`;
    const status = (orders.get(`${kind} ${name}`) ?? READY)[kind]?.(object);
    const patch = { metadata: { uid: object.metadata.uid }, status };
    // The object may be gone again by now.
    if (status) await cluster.patch(kind, name, patch, { manager: 'kubelet', subresource: 'status' }).catch(() => {});
  }

  async function follow(kind, events) {
    for await (const line of createInterface({ input: events })) {
      const { type, object } = JSON.parse(line);
      if (type !== 'ADDED' && type !== 'MODIFIED') continue;
      const { namespace, name, uid, generation, deletionTimestamp } = object.metadata;
      // No controller is there to take the finalizer off a claim.
      if (deletionTimestamp && kind === 'PersistentVolumeClaim') {
        cluster.patch(kind, `${namespace}/${name}`, { metadata: { finalizers: null } }).catch(() => {});
      }
      const revision = `${uid} ${generation ?? object.spec.type}`;
      if (known.has(revision)) continue;
      known.add(revision);
      seen.push({ kind, name: `${namespace}/${name}`, uid, generation });
      settle(kind, object);
    }
  }

  for (const kind of Object.keys(READY)) {
    const path = `${await cluster.path(kind)}?watch=true&resourceVersion=0`;
    follow(kind, await cluster.stream(path, stopping.signal)).catch((error) => {
      if (!stopping.signal.aborted) throw error;
    });
  }

  const order = (statuses) => async (kind, name) => {
    orders.set(`${kind} ${name}`, statuses);
    const object = await cluster.get(kind, name);
    if (object) await settle(kind, object);
  };
  return { seen, hold: order({}), fail: order(FAILED), release: order(READY), stop: () => stopping.abort() };
}
