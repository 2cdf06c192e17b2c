import { stageOf } from '../model/order.js';
import { groupKind, type ResourceId } from '../model/resource.js';
import type { Desired } from './desired.js';
import { annotationOf } from './owner.js';

export type DeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

export const runsToCompletion = (id: ResourceId) => ['Job.batch', 'Pod'].includes(groupKind(id));

export function hasPolicy({ body }: Desired, policy: DeletePolicy): boolean {
  const policies = annotationOf(body, 'helm.sh/hook-delete-policy') || 'before-hook-creation';
  return policies.split(',').some((each) => each.trim().toLowerCase() === policy);
}

function weightOf({ body }: Desired): number {
  const weight = Number(annotationOf(body, 'helm.sh/hook-weight'));
  return Number.isInteger(weight) ? weight : 0;
}

/** The hooks of one event by weight. Within a weight, what a Job may need comes before it. */
export function hooksFor(event: string, objects: readonly Desired[]): Desired[] {
  const rank = ({ id }: Desired) => stageOf(id) + (runsToCompletion(id) ? 0.5 : 0);
  const byName = (a: Desired, b: Desired) => Number(a.id.name > b.id.name) - Number(a.id.name < b.id.name);
  const hooks = objects.filter(({ events }) => events.includes(event));
  return hooks.sort((a, b) => weightOf(a) - weightOf(b) || rank(a) - rank(b) || byName(a, b));
}
