// A deploy, from top to bottom: load, observe, plan, dry-run, execute.

import { unlessAborted } from '../model/abort.js';
import type { DesiredApplication } from '../model/desired.js';
import { throwAll } from '../model/errors.js';
import type { Selection } from '../model/select.js';
import { withRestartNotes } from '../plan/changes/restart.js';
import { hooksAndOrphansOf } from '../plan/further-reads.js';
import { LastApplied } from '../plan/last-applied.js';
import { needsRun, writesAnything } from '../plan/next-inventory.js';
import type { ApplicationPlan, Plan } from '../plan/plan.js';
import { namespaceCreatedBy, refusalsIn, refusalsOf } from '../plan/plan.js';
import { makePlan } from '../plan/planner.js';
import type { RunScope } from '../plan/scope.js';
import { scopeOf } from '../plan/scope.js';
import { othersWithWrittenCrds, writeEachCrdOnce } from '../plan/shared-crds.js';
import type { DeployResult } from '../report/deploy-result.js';
import { toDeployResult } from '../report/deploy-result.js';
import type { Inventories } from '../state/inventory.js';
import { dryRun } from './dry-run/dry-run.js';
import { putOffChecks } from './dry-run/put-off.js';
import { execute } from './execute/execute.js';
import { withoutHeld } from './hold.js';
import { Loader } from './load.js';
import { endLockout } from './lockout.js';
import type { LiveObjects } from './observe/live-objects.js';
import { Observer } from './observe/observer.js';
import { selectKnown } from './select.js';
import type { Report, Target } from './target.js';
import { planOptions, requireName, resultContext } from './target.js';
import type { Confirm, Prepared } from './transaction.js';
import { ifChanged, transact } from './transaction.js';

export interface Planned {
  plan: Plan;
  /** The objects that were read for it. */
  objects: LiveObjects;
}

/** Steps 1 and 2, as far as they concern the desired objects themselves. */
export async function loadAndObserve(
  loader: Loader,
  observer: Observer,
  names: readonly string[],
  mayBePinned: readonly string[] = [],
): Promise<DesiredApplication[]> {
  const byName = new Map<string, DesiredApplication>();
  const load = async (some: readonly string[], pinned?: readonly string[]) => {
    const applications = some.length > 0 ? await loader.load(some, pinned) : [];
    await observer.readObjects(applications);
    for (const application of applications) byName.set(application.settings.name, application);
    return [...byName.values()];
  };
  const first = await load(names, mayBePinned);
  const second = await load(loader.changedAmongPinned(first, observer.live));
  return load(loader.advanceChangedReleases(second, observer.live));
}

interface PlanRequest extends RunScope {
  /** The inventories at the start of the run. */
  inventories: Inventories;
  /** The inventories as they are now, when an application is planned again in the middle of a run. */
  current?: Inventories;
  /** The caller has no use for removals, so the orphans are not read. */
  skipsRemovals?: boolean;
  /** The applications for which a pinned render is tried first. All of them, by default. */
  mayBePinned?: readonly string[];
}

/** Steps 1 to 4. They write nothing. */
export async function planDeploy(target: Target, request: PlanRequest): Promise<Planned> {
  const { names, removed, disabled, leftAlone, skipsRemovals, mayBePinned = names } = request;
  const options = planOptions(target);
  const lastApplied = new LastApplied(request.inventories, target.source.applications);
  const observer = new Observer(target, lastApplied);
  const loader = new Loader(target, lastApplied, observer.revisions, request.current);

  // 1. Load the desired state. 2. Observe the cluster.
  const applications = await loadAndObserve(loader, observer, names, mayBePinned);
  const { hooks, orphans } = hooksAndOrphansOf(
    { applications, removed },
    { lastApplied, live: observer.live, options },
  );
  const [mayDelete] = await Promise.all([!skipsRemovals && observer.readOrphans(orphans), observer.readHooks(hooks)]);
  const otherObjects = mayDelete ? await loader.listOthers(names) : new Map();

  // 3. Plan.
  const plan = makePlan(
    lastApplied,
    { applications, removed, disabled, leftAlone, otherObjects },
    observer.live,
    options,
  );

  // 4. Try each change on the server.
  const tried = writeEachCrdOnce(await dryRun(target, plan.applications, observer));
  const checked = withRestartNotes(tried, options.stubSecrets);
  // A pinned render is never written, so an application that has drifted is planned again from a real one.
  const pinned = checked.filter((_, index) => applications[index]?.isPinned);
  const idle = pinned.filter((each) => !needsRun(each) && !each.isProvisional && refusalsIn(each).length === 0);
  if (idle.length < pinned.length) {
    return planDeploy(target, { ...request, mayBePinned: idle.map(({ settings }) => settings.name) });
  }
  if (!skipsRemovals) await loader.checkAgainst(names, othersWithWrittenCrds(checked, request.inventories));
  return {
    plan: await putOffChecks(target, { ...plan, applications: checked, ...(skipsRemovals && { removals: [] }) }),
    objects: observer.objects,
  };
}

/** Plans only the objects and hooks of the named applications. */
export function planWithoutRemovals(
  target: Target,
  names: readonly string[],
  inventories: Inventories,
  current?: Inventories,
) {
  return planDeploy(target, { names, removed: [], leftAlone: [], inventories, current, skipsRemovals: true });
}

function warnOfMissingDependencies({ session }: Target, { applications }: Plan, inventories: Inventories): void {
  const planned = new Set(applications.map(({ settings }) => settings.name));
  for (const { name, dependsOn } of applications.map(({ settings }) => settings)) {
    for (const missing of dependsOn.filter((other) => !planned.has(other) && !inventories.has(other))) {
      session.reporter.warn(`"${name}" depends on "${missing}", which has never been applied and is not in this run`);
    }
  }
}

export async function planSelected(target: Target, inventories: Inventories, selection: Selection): Promise<Plan> {
  if (target.options.prune) requireName(target, 'prune');
  const selected = scopeOf(
    target.source,
    inventories,
    selectKnown(target, inventories, selection),
    selection,
    target.options,
  );
  const scope = await withoutHeld(target, inventories, selected);
  const { plan } = await planDeploy(target, { ...scope, inventories });
  warnOfMissingDependencies(target, plan, inventories);
  return plan;
}

export async function diff(target: Target, selection: Selection): Promise<Report> {
  const { inventories } = await target.store.read();
  const plan = await unlessAborted(target, planSelected(target, inventories, selection));
  const errors = refusalsOf(plan);
  return { result: toDeployResult(plan, resultContext(target, errors)), errors };
}

/** A plan on its way to step 5. It throws if the plan has a refusal. */
export function prepareRun(target: Target, plan: Plan, inventories: Inventories): Prepared<DeployResult, Report> {
  throwAll(refusalsOf(plan));
  const writes = writesAnything(plan, inventories);
  // Git can answer while the plan is shown and the Lease is taken. Whoever needs the answer gets its error.
  if (writes) target.provenance?.().catch(() => {});
  return {
    writes,
    stateNamespace: namespaceCreatedBy(plan, target.store.namespace),
    toConfirm: () => ifChanged(toDeployResult(plan, resultContext(target))),
    unlock: (version) => endLockout(target, plan, version),
    // 5. Execute, under the Lease.
    run({ signal }) {
      const locked = { ...target, signal };
      return execute(locked, plan, inventories, async (name, current) => {
        const again = await planWithoutRemovals(locked, [name], inventories, current);
        return again.plan.applications[0] as ApplicationPlan;
      });
    },
  };
}

/** Runs after a failure, while the Lease is still held. `before` are the inventories that the run began with. */
export type OnFailure = (locked: Target, before: Inventories, report: Report) => Promise<Report>;

export function apply(
  target: Target,
  selection: Selection,
  confirm?: Confirm<DeployResult>,
  onFailure?: OnFailure,
): Promise<Report> {
  const prepare = async (inventories: Inventories): Promise<Prepared<DeployResult, Report>> => {
    const prepared = prepareRun(target, await planSelected(target, inventories, selection), inventories);
    const run = async (locked: Target) => {
      const report = await prepared.run(locked);
      return onFailure && prepared.writes && report.errors.length > 0 ? onFailure(locked, inventories, report) : report;
    };
    return { ...prepared, run };
  };
  return transact(target, prepare, confirm);
}
