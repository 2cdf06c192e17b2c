// A rollback is a deploy whose source is a stored revision.

import { unlessAborted } from '../../model/abort.js';
import { NylError } from '../../model/errors.js';
import type { Selection } from '../../model/select.js';
import { refusalsOf } from '../../plan/plan.js';
import { chooseRevision, undoneBy } from '../../plan/rollback/choice.js';
import { type DeployResult, toDeployResult } from '../../report/deploy-result.js';
import type { Inventories, Inventory } from '../../state/inventory.js';
import { planDeploy, prepareRun } from '../deploy.js';
import { selectKnown } from '../select.js';
import { type Report, requireName, resultContext, type Target } from '../target.js';
import { type Confirm, type Prepared, transact } from '../transaction.js';
import { type Wanted, withStoredSource } from './stored-source.js';

/** It must choose one application. */
export interface RollbackRequest extends Selection {
  to?: number;
  dryRun?: boolean;
  confirm?: Confirm<DeployResult>;
}

function chooseApplication(target: Target, inventories: Inventories, selection: Selection): Inventory {
  const names = selectKnown(target, inventories, selection);
  const inventory = inventories.get(names[0] ?? '');
  if (inventory && names.length === 1) return inventory;
  const isByName = selection.selector === undefined && !selection.withDependencies;
  throw new NylError(
    `a rollback takes one application, and ${isByName ? '--app' : 'the selection'} matches ${names.join(', ')}`,
    {
      hint: 'run it once for each',
    },
  );
}

/** Steps 1 to 4 of a deploy. `stored` is the target to go on with. */
export async function planRollback(target: Target, inventories: Inventories, wanted: Wanted) {
  const stored = await withStoredSource(target, inventories, wanted);
  const scope = { names: [wanted.inventory.application], removed: [], leftAlone: [] };
  return { stored, plan: (await planDeploy(stored, { ...scope, inventories })).plan };
}

/** Until this is recorded, the next rollback finishes this one and does not go further back. */
async function markPruned({ store }: Target, application: string): Promise<void> {
  const inventory = (await store.read()).inventories.get(application);
  if (!inventory?.revisions?.some(({ awaitsPruning }) => awaitsPruning)) return;
  await store.write({ ...inventory, revisions: inventory.revisions.map(({ awaitsPruning: _, ...rest }) => rest) });
}

export async function rollback(target: Target, request: RollbackRequest): Promise<Report> {
  const { to, dryRun, confirm } = request;
  const prunes = target.options.prune ?? false;
  if (prunes) requireName(target, 'prune');
  // If two people roll back at once, the one who waits for the Lease must not go a step further.
  let goal = to;
  const plan = (inventories: Inventories) => {
    const inventory = chooseApplication(target, inventories, request);
    const record = chooseRevision(inventory, goal);
    goal = record.number;
    return planRollback(target, inventories, { inventory, record, undoes: undoneBy(inventory, record), prunes });
  };

  if (dryRun) {
    const planned = await unlessAborted(target, plan((await target.store.read()).inventories));
    const errors = refusalsOf(planned.plan);
    return { result: toDeployResult(planned.plan, resultContext(target, errors)), errors };
  }
  const prepare = async (inventories: Inventories): Promise<Prepared<DeployResult, Report>> => {
    const planned = await plan(inventories);
    const prepared = prepareRun(planned.stored, planned.plan, inventories);
    const { application, revisions } = chooseApplication(target, inventories, request);
    const mayAwaitPruning = revisions?.at(-1)?.awaitsPruning === true;
    return {
      ...prepared,
      writes: prepared.writes || mayAwaitPruning,
      async run(locked) {
        const report = await prepared.run(locked);
        const isMarked = mayAwaitPruning || (prunes && prepared.writes);
        if (isMarked && report.errors.length === 0) await markPruned(locked, application);
        return report;
      },
    };
  };
  return transact(target, prepare, confirm);
}
