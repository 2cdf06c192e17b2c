// What one API server cannot tell: when its APIs arrived, and which ones are gone. Numbers are minor versions of 1.x.

export interface RemovedApi {
  apiVersion: string;
  kinds: string[];
  /** The first release without it. */
  removed: number;
  /** The API version to move to. */
  successor?: string;
}

const RBAC = 'Role RoleBinding ClusterRole ClusterRoleBinding';
const FLOW_CONTROL = 'FlowSchema PriorityLevelConfiguration';
const ADMISSION_POLICIES = 'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding';

/** The successor is `v1` of the same group, unless it is given. `null` means that there is none. */
function removed(minor: number, apiVersion: string, kinds: string, successor?: string | null): RemovedApi {
  const next = successor === null ? undefined : (successor ?? apiVersion.replace(/\/.*/, '/v1'));
  return { apiVersion, kinds: kinds.split(' '), removed: minor, successor: next };
}

export const REMOVED_APIS: readonly RemovedApi[] = [
  removed(16, 'extensions/v1beta1', 'DaemonSet Deployment ReplicaSet', 'apps/v1'),
  removed(16, 'extensions/v1beta1', 'NetworkPolicy', 'networking.k8s.io/v1'),
  removed(16, 'extensions/v1beta1', 'PodSecurityPolicy', null),
  removed(16, 'apps/v1beta1', 'ControllerRevision Deployment StatefulSet'),
  removed(16, 'apps/v1beta2', 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet'),
  removed(20, 'settings.k8s.io/v1alpha1', 'PodPreset', null),
  removed(21, 'batch/v2alpha1', 'CronJob'),
  removed(22, 'admissionregistration.k8s.io/v1beta1', 'MutatingWebhookConfiguration ValidatingWebhookConfiguration'),
  removed(22, 'apiextensions.k8s.io/v1beta1', 'CustomResourceDefinition'),
  removed(22, 'apiregistration.k8s.io/v1beta1', 'APIService'),
  removed(22, 'authentication.k8s.io/v1beta1', 'TokenReview'),
  removed(22, 'authorization.k8s.io/v1beta1', 'LocalSubjectAccessReview SelfSubjectAccessReview SubjectAccessReview'),
  removed(22, 'authorization.k8s.io/v1beta1', 'SelfSubjectRulesReview'),
  removed(22, 'certificates.k8s.io/v1beta1', 'CertificateSigningRequest'),
  removed(22, 'coordination.k8s.io/v1beta1', 'Lease'),
  removed(22, 'extensions/v1beta1', 'Ingress', 'networking.k8s.io/v1'),
  removed(22, 'networking.k8s.io/v1beta1', 'Ingress IngressClass'),
  removed(22, 'rbac.authorization.k8s.io/v1beta1', RBAC),
  removed(22, 'scheduling.k8s.io/v1beta1', 'PriorityClass'),
  removed(22, 'storage.k8s.io/v1beta1', 'CSIDriver CSINode StorageClass VolumeAttachment'),
  removed(23, 'rbac.authorization.k8s.io/v1alpha1', RBAC),
  removed(23, 'scheduling.k8s.io/v1alpha1', 'PriorityClass'),
  removed(25, 'autoscaling/v2beta1', 'HorizontalPodAutoscaler', 'autoscaling/v2'),
  removed(25, 'batch/v1beta1', 'CronJob'),
  removed(25, 'discovery.k8s.io/v1beta1', 'EndpointSlice'),
  removed(25, 'events.k8s.io/v1beta1', 'Event'),
  removed(25, 'node.k8s.io/v1beta1', 'RuntimeClass'),
  removed(25, 'policy/v1beta1', 'PodDisruptionBudget'),
  removed(25, 'policy/v1beta1', 'PodSecurityPolicy', null),
  removed(26, 'autoscaling/v2beta2', 'HorizontalPodAutoscaler', 'autoscaling/v2'),
  removed(26, 'flowcontrol.apiserver.k8s.io/v1beta1', FLOW_CONTROL),
  removed(27, 'storage.k8s.io/v1beta1', 'CSIStorageCapacity'),
  removed(29, 'flowcontrol.apiserver.k8s.io/v1beta2', FLOW_CONTROL),
  removed(32, 'flowcontrol.apiserver.k8s.io/v1beta3', FLOW_CONTROL),
  removed(34, 'admissionregistration.k8s.io/v1beta1', ADMISSION_POLICIES),
];

/** The scopes of kinds whose group no longer has them. */
export const RETIRED_SCOPES = {
  extensions: {
    DaemonSet: 'Namespaced',
    Deployment: 'Namespaced',
    Ingress: 'Namespaced',
    NetworkPolicy: 'Namespaced',
    PodSecurityPolicy: 'Cluster',
    ReplicaSet: 'Namespaced',
  },
  policy: { PodSecurityPolicy: 'Cluster' },
  'settings.k8s.io': { PodPreset: 'Namespaced' },
  'networking.k8s.io': { ClusterCIDR: 'Cluster' },
  'resource.k8s.io': { ResourceClass: 'Cluster' },
} as const;

/** When a default cluster began to serve an API version, or one kind of it. The rest were there in 1.16. */
export const SERVED_SINCE: Readonly<Record<string, number>> = {
  'discovery.k8s.io/v1beta1': 17,
  'storage.k8s.io/v1/CSINode': 17,
  'networking.k8s.io/v1beta1/IngressClass': 18,
  'storage.k8s.io/v1/CSIDriver': 18,
  'certificates.k8s.io/v1': 19,
  'events.k8s.io/v1': 19,
  'networking.k8s.io/v1/Ingress': 19,
  'networking.k8s.io/v1/IngressClass': 19,
  'flowcontrol.apiserver.k8s.io/v1beta1': 20,
  'node.k8s.io/v1': 20,
  'batch/v1/CronJob': 21,
  'discovery.k8s.io/v1': 21,
  'policy/v1': 21,
  'storage.k8s.io/v1beta1/CSIStorageCapacity': 21,
  'autoscaling/v2': 23,
  'flowcontrol.apiserver.k8s.io/v1beta2': 23,
  'storage.k8s.io/v1/CSIStorageCapacity': 24,
  'flowcontrol.apiserver.k8s.io/v1beta3': 26,
  'authentication.k8s.io/v1/SelfSubjectReview': 28,
  'flowcontrol.apiserver.k8s.io/v1': 29,
  'admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy': 30,
  'admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding': 30,
  'networking.k8s.io/v1/IPAddress': 33,
  'networking.k8s.io/v1/ServiceCIDR': 33,
  'resource.k8s.io/v1': 34,
  'storage.k8s.io/v1/VolumeAttributesClass': 34,
};
