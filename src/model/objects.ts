// What can be read from any Kubernetes object, or from its identity.

import type { JsonObject, Path } from './json.js';
import { stringAt, valueAt } from './json.js';
import type { ResourceId } from './resource.js';
import { groupKind, groupOf, WAIT_FOR } from './resource.js';

export function idOf(object: JsonObject): ResourceId {
  return {
    group: groupOf(stringAt(object, 'apiVersion') ?? ''),
    kind: stringAt(object, 'kind') ?? '',
    namespace: stringAt(object, 'metadata', 'namespace'),
    name: stringAt(object, 'metadata', 'name') ?? '',
  };
}

export const isSecret = (id: ResourceId) => groupKind(id) === 'Secret';
export const isNamespace = (id: ResourceId) => groupKind(id) === 'Namespace';
export const isDefinition = (id: ResourceId) => groupKind(id) === 'CustomResourceDefinition.apiextensions.k8s.io';
export const namespaceId = (name: string): ResourceId => ({ group: '', kind: 'Namespace', name });

/** The cluster puts these into each new namespace. */
export const isCreatedByCluster = ({ kind, name }: ResourceId) =>
  ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'].includes(`${kind}/${name}`);

export const labelOf = (object: JsonObject, label: string) => stringAt(object, 'metadata', 'labels', label);
export const annotationOf = (object: JsonObject, name: string) => stringAt(object, 'metadata', 'annotations', name);
export const uidOf = (object: JsonObject | undefined) => stringAt(object, 'metadata', 'uid');
export const resourceVersionOf = (object: JsonObject | undefined) => stringAt(object, 'metadata', 'resourceVersion');
export const isTerminating = (live: JsonObject) => valueAt(live, 'metadata', 'deletionTimestamp') !== undefined;

export const isCustom = ({ group }: ResourceId) => group.includes('.') && !group.endsWith('.k8s.io');

const WITHOUT_HEALTH =
  /^(ConfigMap|Secret|ServiceAccount|Namespace|\w+\.(rbac\.authorization|admissionregistration|apiextensions|networking|storage|scheduling)\.k8s\.io)$/;

export const hasWaitFor = (object: JsonObject | undefined) =>
  object !== undefined && annotationOf(object, WAIT_FOR) !== undefined;

/** False for an object that is ready once it has been applied, so that its metadata is all there is to read. */
export const hasHealth = (id: ResourceId, object?: JsonObject) =>
  !WITHOUT_HEALTH.test(groupKind(id)) || hasWaitFor(object);

export const isSecretData = (object: JsonObject, path: Path) => path[0] === 'data' && isSecret(idOf(object));

export const isName = (path: Path) => path.length === 2 && path[0] === 'metadata' && path[1] === 'name';
