// The rules of Kubernetes' kstatus library, but for these: a Job must complete; a failed Pod has failed, and one that
// waits for a node has not, since an autoscaler may be adding one; a rollout that only a person can finish is not
// waited for; a condition about an earlier generation does not count.

import { type JsonObject, objectsAt, stringAt, valueAt } from '../model/json.js';
import { annotationOf } from '../model/objects.js';
import { groupKind, groupOf, WAIT_FOR } from '../model/resource.js';
import { plural } from '../model/text.js';
import { causeInPod } from './causes.js';
import { explain, failed, type Health, isStale, progressing, READY, UNSEEN } from './conditions.js';
import { healthByAnnotation } from './wait-for.js';

export type { Health };

type Rule = (object: JsonObject) => Health | undefined;

const NO_DEADLINE = 2 ** 31 - 1;

function numberAt(object: JsonObject, ...path: string[]): number | undefined {
  const found = valueAt(object, ...path);
  return typeof found === 'number' ? found : undefined;
}

function condition(object: JsonObject, type: string, status?: 'True' | 'False'): JsonObject | undefined {
  const conditions = objectsAt(object, 'status', 'conditions');
  return conditions.find((each) => each.type === type && (!status || each.status === status));
}

function when(found: JsonObject | undefined, state: (reason: string) => Health): Health | undefined {
  return found && state(explain(found));
}

/** The first of the counts in `status` that is below `wanted`. */
function shortfall(object: JsonObject, wanted: number, counts: Record<string, string>): Health | undefined {
  const count = (field: string) => numberAt(object, 'status', field) ?? 0;
  const short = Object.entries(counts).find(([field]) => count(field) < wanted);
  return short && progressing(`${count(short[0])} of ${wanted} replicas are ${short[1]}`);
}

function replicas(object: JsonObject, counts: Record<string, string>): Health | undefined {
  const wanted = numberAt(object, 'spec', 'replicas') ?? 1;
  const extra = (numberAt(object, 'status', 'replicas') ?? 0) - wanted;
  return (
    shortfall(object, wanted, counts) ??
    (extra > 0 ? progressing(plural(extra, 'old replica still runs', 'old replicas still run')) : undefined)
  );
}

const deployment: Rule = (object) => {
  if (valueAt(object, 'spec', 'paused') === true) return READY;
  const progress = condition(object, 'Progressing');
  if (progress?.reason === 'ProgressDeadlineExceeded') return failed(explain(progress));
  const short = replicas(object, {
    replicas: 'created',
    updatedReplicas: 'updated',
    readyReplicas: 'ready',
    availableReplicas: 'available',
  });
  if (short) return when(condition(object, 'ReplicaFailure', 'True'), progressing) ?? short;
  const hasDeadline = (numberAt(object, 'spec', 'progressDeadlineSeconds') ?? NO_DEADLINE) !== NO_DEADLINE;
  const rolledOut = !hasDeadline || progress?.reason === 'NewReplicaSetAvailable';
  if (!rolledOut) return progressing('the rollout has not finished');
  return condition(object, 'Available', 'True') ? READY : progressing('it is not available yet');
};

const updatesOnDelete = (object: JsonObject) => valueAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';

const statefulSet: Rule = (object) => {
  if (updatesOnDelete(object)) return READY;
  const short = replicas(object, { replicas: 'created', readyReplicas: 'ready' });
  if (short) return short;
  const wanted = numberAt(object, 'spec', 'replicas') ?? 1;
  const partition = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
  if (partition !== undefined) return shortfall(object, wanted - partition, { updatedReplicas: 'updated' });
  const isCurrent = valueAt(object, 'status', 'currentRevision') === valueAt(object, 'status', 'updateRevision');
  return isCurrent ? shortfall(object, wanted, { currentReplicas: 'updated' }) : progressing('the update is under way');
};

const daemonSet: Rule = (object) => {
  if (updatesOnDelete(object)) return READY;
  const wanted = numberAt(object, 'status', 'desiredNumberScheduled');
  if (wanted === undefined || numberAt(object, 'status', 'observedGeneration') === undefined) {
    return progressing('its controller has not seen it yet');
  }
  return shortfall(object, wanted, {
    currentNumberScheduled: 'scheduled',
    updatedNumberScheduled: 'updated',
    numberReady: 'ready',
    numberAvailable: 'available',
  });
};

const replicaSet: Rule = (object) =>
  when(condition(object, 'ReplicaFailure', 'True'), progressing) ??
  replicas(object, { fullyLabeledReplicas: 'created', readyReplicas: 'ready', availableReplicas: 'available' });

const job: Rule = (object) => {
  if (condition(object, 'Complete', 'True')) return READY;
  if (valueAt(object, 'spec', 'suspend') === true && condition(object, 'Suspended', 'True')) return READY;
  const [active, failures] = ['active', 'failed'].map((field) => numberAt(object, 'status', field) ?? 0);
  return (
    when(condition(object, 'Failed', 'True'), failed) ??
    progressing(`it has not completed (${active} Pods running, ${failures} failed)`)
  );
};

const pod: Rule = (object) => {
  const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
  if (phase === 'Succeeded' || (phase === 'Running' && condition(object, 'Ready', 'True'))) return READY;
  const trouble = causeInPod(object)?.text ?? stringAt(object, 'status', 'message');
  if (phase === 'Failed' || trouble?.includes('CrashLoopBackOff')) return failed(trouble ?? 'it has failed');
  return progressing(trouble ?? `it is ${phase}, and not ready`);
};

const claim: Rule = (object) => {
  const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
  return phase === 'Bound' ? READY : progressing(`it is ${phase}, not bound to a volume`);
};

const definition: Rule = (object) => {
  const refused = condition(object, 'Established', 'False');
  const fault = condition(object, 'NamesAccepted', 'False') ?? (refused?.reason === 'Installing' ? undefined : refused);
  if (fault) return failed(explain(fault));
  return condition(object, 'Established', 'True') ? READY : progressing('it is not established yet');
};

const RULES: Record<string, Rule> = {
  'CustomResourceDefinition.apiextensions.k8s.io': definition,
  'DaemonSet.apps': daemonSet,
  'Deployment.apps': deployment,
  'Job.batch': job,
  PersistentVolumeClaim: claim,
  Pod: pod,
  'ReplicaSet.apps': replicaSet,
  'StatefulSet.apps': statefulSet,
};

const anyKind: Rule = (object) => {
  if (valueAt(object, 'metadata', 'deletionTimestamp')) return progressing('it is being deleted');
  const generation = numberAt(object, 'metadata', 'generation');
  if (generation !== undefined && (numberAt(object, 'status', 'observedGeneration') ?? generation) !== generation) {
    return UNSEEN;
  }
  const verdicts = [condition(object, 'Ready'), condition(object, 'Stalled', 'True')];
  if (verdicts.some((verdict) => isStale(object, verdict?.observedGeneration))) return UNSEEN;
  return (
    when(condition(object, 'Stalled', 'True'), failed) ?? when(condition(object, 'Reconciling', 'True'), progressing)
  );
};

const readyCondition: Rule = (object) => {
  const ready = condition(object, 'Ready');
  return ready?.status === 'True' ? READY : when(ready, progressing);
};

/** Judges a live object by its `nyl/wait-for`, or else by its own status. */
export function healthOf(object: JsonObject): Health {
  const waitFor = annotationOf(object, WAIT_FOR);
  if (waitFor !== undefined) return healthByAnnotation(object, waitFor);
  const kind = groupKind({ group: groupOf(stringAt(object, 'apiVersion') ?? ''), kind: String(object.kind) });
  const rule = (Object.hasOwn(RULES, kind) && RULES[kind]) || readyCondition;
  return anyKind(object) ?? rule(object) ?? READY;
}
