import { groupKind, isCrd } from './resource.js';

export const Stage = { Definitions: 0, Access: 1, Workloads: 2, Webhooks: 3 } as const;
export type Stage = (typeof Stage)[keyof typeof Stage];

const ACCESS_KINDS = new Set(['ServiceAccount', 'ResourceQuota', 'LimitRange']);

/** When an object is created, so that what it needs exists and no webhook that is not yet running blocks it. */
export function stageOf(id: { group: string; kind: string }): Stage {
  const { group, kind } = id;
  if (groupKind(id) === 'Namespace' || isCrd(`${group}/`, kind)) return Stage.Definitions;
  if (group === 'admissionregistration.k8s.io' || group === 'apiregistration.k8s.io') return Stage.Webhooks;
  const grantsAccess = group === 'rbac.authorization.k8s.io' || ACCESS_KINDS.has(groupKind(id));
  return grantsAccess || kind.endsWith('Class') ? Stage.Access : Stage.Workloads;
}
