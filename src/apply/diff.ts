import { outline } from '../plan/outline.js';
import { refusalsOf } from '../plan/plan.js';
import { factsOf, type Report, unlessAborted } from './open.js';
import { prepare } from './prepare.js';
import type { Target } from './target.js';

export async function diff(target: Target, globs?: readonly string[]): Promise<Report> {
  const { inventories } = await target.store.read();
  const plan = await unlessAborted(target, prepare(target, inventories, globs));
  const errors = refusalsOf(plan);
  return { result: outline(plan, factsOf(target, errors)), errors };
}
