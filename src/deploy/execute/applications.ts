import { refOf } from '../../kube/cluster.js';
import { NylError, throwAll } from '../../model/errors.js';
import type { JsonObject } from '../../model/json.js';
import { memo } from '../../model/memo.js';
import { isDefinition, namespaceId } from '../../model/objects.js';
import { Stage, stageOf } from '../../model/order.js';
import { groupKind, keyOf, summarize } from '../../model/resource.js';
import { type Change, isHookRepair, isWrite } from '../../plan/changes/change.js';
import { hasShortTtl, withoutTtl } from '../../plan/changes/job-ttl.js';
import { isConfig } from '../../plan/changes/restart.js';
import { inventoryOf, needsRun } from '../../plan/next-inventory.js';
import { type ApplicationPlan, changesAndHooksOf, type Plan, refusalsIn, writesObjects } from '../../plan/plan.js';
import { Moment } from '../../plan/put-off/steps.js';
import { depthsOf } from '../../plan/removals/order.js';
import { lacksRevision } from '../../plan/revision.js';
import type { Outcome } from '../../report/deploy-result.js';
import type { Inventories, Inventory, LastApply } from '../../state/inventory.js';
import { Turns } from '../../system/turns.js';
import type { Target } from '../target.js';
import { awaitAll } from './await-all.js';
import { runHooks } from './hooks.js';
import type { Poller } from './poller.js';
import { LateChecks } from './put-off.js';
import { Recorder } from './recorder.js';
import { type Rollout, untilRolledOut } from './rollout.js';
import { Waiter } from './wait.js';
import { write } from './write.js';

/** Plans one application again. `current` are the inventories as the run has left them so far. */
export type Replan = (application: string, current: Inventories) => Promise<ApplicationPlan>;

/** One application on its way through a run. */
interface Progress extends Rollout {
  recorder: Recorder;
  /** Settles once its inventory lists all that it is about to write. */
  startRecorded?: Promise<void>;
  /** Settles once it has nothing but webhooks left to write. */
  workloads: Promise<void>;
  markWorkloadsWritten(): void;
}

const inStage = ({ changes }: ApplicationPlan, stage: Stage) =>
  changes.filter((change) => isWrite(change) && !isHookRepair(change) && stageOf(change.object.id) === stage);

/** Carries out the applications of a plan: each after its dependencies, and otherwise all at once. */
export class ApplicationsRun {
  /** As they are in the cluster now. */
  readonly inventories: Map<string, Inventory>;
  readonly #progress = new Map<string, Progress>();
  readonly #outcomes = new Map<string, Promise<Outcome>>();
  readonly #depths: ReadonlyMap<string, number>;
  /** The Namespaces and CRDs to be written, by key and by the kind that they define. */
  readonly #prerequisites = new Map<string, { change: Change; owner: Progress }>();
  readonly #prerequisiteWrites = new Map<Change, Promise<JsonObject>>();
  readonly #lateChecks: LateChecks;
  readonly #turns = new Turns();

  constructor(
    private readonly target: Target,
    plan: Plan,
    before: Inventories,
    poller: Poller,
    private readonly replan: Replan,
  ) {
    this.inventories = new Map(before);
    this.#lateChecks = new LateChecks(poller, plan);
    this.#depths = depthsOf(new Map(plan.applications.map(({ settings }) => [settings.name, settings.dependsOn])));
    for (const application of plan.applications) {
      const { name, timeoutMs } = application.settings;
      let markWorkloadsWritten = () => {};
      const workloads = new Promise<void>((resolve) => {
        markWorkloadsWritten = resolve;
      });
      const waiter = new Waiter(poller, name, target.options.timeoutMs ?? timeoutMs, () =>
        changesAndHooksOf(owner.plan),
      );
      const owner: Progress = {
        plan: application,
        waiter,
        recorder: new Recorder(target, application),
        written: new Map(),
        withoutTtlYet: new Map(),
        workloads,
        markWorkloadsWritten,
      };
      this.#progress.set(name, owner);
      for (const change of inStage(application, Stage.Definitions).filter(
        ({ sharing }) => sharing !== 'createdByOtherApp',
      )) {
        const { defines } = summarize(change.body);
        this.#prerequisites.set(keyOf(change.object.id), { change, owner });
        if (defines) this.#prerequisites.set(groupKind(defines), { change, owner });
      }
    }
  }

  /** The plans that were run, which for provisional ones are not those that the run began with. */
  get plans(): ApplicationPlan[] {
    return Array.from(this.#progress.values(), ({ plan }) => plan);
  }

  async all(): Promise<Map<string, Outcome>> {
    const names = [...this.#progress.keys()];
    return new Map(await awaitAll(names.map(async (name) => [name, await this.#outcomeOf(name)] as const)));
  }

  #outcomeOf(name: string): Promise<Outcome> {
    const progress = this.#progress.get(name);
    if (!progress) return Promise.resolve({ state: 'succeeded' });
    return memo(this.#outcomes, name, () => this.#attempt(progress).finally(progress.markWorkloadsWritten));
  }

  async #attempt(progress: Progress): Promise<Outcome> {
    const { dependsOn } = progress.plan.settings;
    const line = progress.waiter.progress;
    const awaited = dependsOn.filter((name) => this.#progress.has(name));
    if (awaited.length > 0 && writesObjects(progress.plan)) line.show(`waits for ${awaited.join(', ')}`, 'queued');
    const outcomes = await Promise.all(dependsOn.map((name) => this.#outcomeOf(name)));
    const blocker = dependsOn.find((_, index) => outcomes[index]?.state !== 'succeeded');
    if (blocker !== undefined) line.end('skipped', `skipped, since ${blocker} did not succeed`);
    if (blocker !== undefined) return { state: 'skipped', reason: `it depends on "${blocker}", which did not succeed` };
    try {
      await line.during(
        () => this.#apply(progress),
        this.#waits(progress.plan) ? 'ready' : 'written, and not waited for',
      );
      if (
        progress.startRecorded ||
        progress.written.size > 0 ||
        needsRun(progress.plan) ||
        lacksRevision(progress.plan)
      )
        await this.#record(progress, 'succeeded');
      return { state: 'succeeded' };
    } catch (error) {
      this.target.signal?.throwIfAborted();
      if (!(error instanceof NylError)) throw error;
      // Another application may have begun the record of the start, which must not land last.
      await Promise.allSettled([progress.startRecorded]);
      // The inventory from the start lists every object already, so the next run loses nothing if this write fails too.
      if (progress.startRecorded) await this.#record(progress, 'failed').catch(() => {});
      return { state: 'failed', error };
    }
  }

  async #apply(progress: Progress): Promise<void> {
    const { target } = this;
    const { waiter, written } = progress;
    const check = async (moment: Moment) => {
      progress.plan = await this.#lateChecks.make(progress.plan, moment, waiter);
    };
    const hooks = (phase: 'pre' | 'post') => {
      const { changes, releases } = progress.plan;
      const ordinaryKeys = new Set(changes.map(({ object }) => keyOf(object.id)));
      return awaitAll(releases.map((release) => runHooks({ target, waiter, written, ordinaryKeys }, release[phase])));
    };
    const sent = new Set<Change>();
    const unsent = (stage: Stage) => inStage(progress.plan, stage).filter((change) => !sent.has(change));
    const send = async (stage: Stage, isPicked = (_: Change) => true) => {
      const changes = unsent(stage).filter((change) => !change.putOff && isPicked(change));
      for (const change of changes) sent.add(change);
      await this.#writeAll(progress, changes);
    };
    // A workload that restarted before its configuration was written would keep the old one.
    const sendWorkloads = async () => {
      await send(Stage.Workloads, ({ object }) => !object.restart);
      if (!unsent(Stage.Workloads).some(({ object }) => isConfig(object.id))) await send(Stage.Workloads);
    };

    if (writesObjects(progress.plan)) waiter.progress.show('applying');
    if (!progress.plan.isProvisional) await check(Moment.Dependencies);
    await this.#writePrerequisites(progress);
    if (progress.plan.isProvisional) await this.#planAgain(progress);
    await check(Moment.Definitions);
    if (writesObjects(progress.plan)) await this.#recordStart(progress);
    // The hooks that run may need those that last.
    await this.#writeAll(progress, progress.plan.changes.filter(isHookRepair));
    await hooks('pre');
    await check(Moment.PreHooks);
    await check(Moment.Pruning);
    await send(Stage.Access);
    await check(Moment.Access);
    await send(Stage.Access);
    await sendWorkloads();
    if (
      changesAndHooksOf(progress.plan).some(({ putOff }) => putOff?.some(({ moment }) => moment === Moment.Objects))
    ) {
      // A change to a webhook or a policy may be what lets the rest through.
      await send(Stage.Webhooks, ({ action }) => action !== 'create');
      await check(Moment.Objects);
      await send(Stage.Access);
      await sendWorkloads();
    }
    await progress.recorder.writeValues();
    progress.markWorkloadsWritten();
    const { name } = progress.plan.settings;
    if (unsent(Stage.Webhooks).some(({ action }) => action === 'create')) await this.#untilPeersHaveWritten(name);
    await send(Stage.Webhooks);
    if (this.#waits(progress.plan)) await untilRolledOut(target, progress);
    await hooks('post');
  }

  #waits({ settings }: ApplicationPlan): boolean {
    return this.target.options.wait !== false && settings.wait !== false;
  }

  /** A new webhook has no server yet, and would block the writes of the applications that run beside it. */
  #untilPeersHaveWritten(name: string): Promise<unknown> {
    const depthOf = (other: string) => this.#depths.get(other) ?? 0;
    const peers = [...this.#progress].filter(([other]) => depthOf(other) <= depthOf(name));
    return Promise.all(peers.map(([, { workloads }]) => workloads));
  }

  /** Its own Namespaces and CRDs, and those of other applications that its objects need. */
  async #writePrerequisites(progress: Progress): Promise<void> {
    const { plan, written } = progress;
    const own = inStage(plan, Stage.Definitions);
    const ids = changesAndHooksOf(plan).map(({ object }) => object.id);
    const needs = new Set(ids.flatMap((id) => [groupKind(id), keyOf(namespaceId(id.namespace ?? ''))]));
    const writeOwn = async (change: Change) => {
      const key = keyOf(change.object.id);
      await this.#recordStart(progress);
      const planned = change.sharing === 'createdByOtherApp' ? this.#prerequisites.get(key) : undefined;
      written.set(key, await this.#writePrerequisite(planned ?? { change, owner: progress }));
    };
    const needed = [...needs].flatMap((need) => this.#prerequisites.get(need) ?? []);
    await awaitAll<unknown>([
      ...own.map(writeOwn),
      ...needed.map((prerequisite) => this.#writePrerequisite(prerequisite)),
    ]);
  }

  #writePrerequisite({ change, owner }: { change: Change; owner: Progress }): Promise<JsonObject> {
    return memo(this.#prerequisiteWrites, change, async () => {
      await this.#recordStart(owner);
      const state = await write(this.target, change, owner.waiter);
      if (isDefinition(change.object.id)) await owner.waiter.untilEstablished({ change, state });
      return state;
    });
  }

  async #planAgain(progress: Progress): Promise<void> {
    const { plan, waiter } = progress;
    const defined = plan.changes.filter(({ object }) => this.#prerequisites.has(groupKind(object.id)));
    await awaitAll(defined.map(({ body }) => waiter.untilServed(refOf(body))));
    await this.target.cluster.refreshDiscovery();
    const again = await this.#lateChecks.putOffIn(await this.replan(plan.settings.name, this.inventories));
    throwAll(refusalsIn(again));
    await progress.startRecorded;
    const prerequisites = new Map(inStage(plan, Stage.Definitions).map((change) => [keyOf(change.object.id), change]));
    const isWritten = ({ object }: Change) => prerequisites.has(keyOf(object.id));
    progress.plan = {
      ...again,
      changes: [...prerequisites.values(), ...again.changes.filter((change) => !isWritten(change))],
    };
    if (progress.startRecorded) progress.startRecorded = this.#record(progress, 'started');
    await this.#writePrerequisites(progress);
  }

  async #writeAll({ plan, waiter, written, withoutTtlYet }: Progress, changes: readonly Change[]): Promise<void> {
    const { target } = this;
    const writeOne = async (planned: Change) => {
      // An object that is a hook too may just have been created as that.
      const isThere = planned.action === 'create' && written.get(keyOf(planned.object.id));
      const change: Change = isThere ? { ...planned, action: 'update', force: true } : planned;
      const { action, body, object } = change;
      if (this.#waits(plan) && ['create', 'replace'].includes(action) && hasShortTtl(body)) {
        withoutTtlYet.set(change, await write(target, { ...change, body: withoutTtl(body) }, waiter));
      } else written.set(keyOf(object.id), await write(target, change, waiter));
    };
    await awaitAll(changes.map(writeOne));
  }

  #recordStart(progress: Progress): Promise<void> {
    // Taking turns lets the server store one application while nyl compresses the revision of the next.
    progress.startRecorded ??= this.#turns.next().then(() => this.#record(progress, 'started'));
    return progress.startRecorded;
  }

  async #record({ plan, written, recorder }: Progress, result: LastApply['result']): Promise<void> {
    this.target.signal?.throwIfAborted();
    const inventory = inventoryOf(plan, written, { time: new Date().toISOString(), result });
    this.inventories.set(inventory.application, await recorder.write(plan, inventory));
  }
}
