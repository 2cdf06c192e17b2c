import { setTimeout as sleep } from 'node:timers/promises';
import { type ObjectRef, refOf } from '../../kube/cluster.js';
import { UNSEEN } from '../../kube/conditions.js';
import { apiVersionOf } from '../../kube/discovery.js';
import { type Health, healthOf } from '../../kube/health.js';
import { replicaCounts } from '../../kube/workloads.js';
import { isHook, refusal } from '../../model/desired.js';
import { NylError, throwAll } from '../../model/errors.js';
import { type JsonObject, objectsAt, stringAt } from '../../model/json.js';
import { hasWaitFor, uidOf } from '../../model/objects.js';
import { describeId } from '../../model/resource.js';
import type { Change } from '../../plan/changes/change.js';
import { hasPolicy } from '../../plan/changes/hooks.js';
import { awaitsConsumer, type Finding } from './diagnose.js';
import { describeFinding, Explainer } from './explain.js';
import type { Poller } from './poller.js';
import { ProgressLine } from './progress.js';

/** An object that is waited for, as it was last seen. The wait keeps `state` and `findings` up to date. */
export interface Watched {
  change: Change;
  state: JsonObject | undefined;
  findings?: Finding[];
  /** It is a claim whose StorageClass the account may not read. */
  hasUnreadableClass?: boolean;
}

/** A shorter wait is not worth a line, or a look at the Pods. */
const QUICK_MS = 1000;
const DISCOVERY_WAIT_MS = 3000;
const NAMED_IN_A_LINE = 3;

const pause = (waitedMs: number) => Math.min(1000, 40 + waitedMs / 5);

function healthNow({ change, state }: Watched): Health {
  const isRunning = isHook(change.object) && !hasWaitFor(state) && stringAt(state, 'status', 'phase') === 'Running';
  if (state) return isRunning ? { state: 'progressing', reason: 'it is still running' } : healthOf(state);
  const isJob = change.object.id.kind === 'Job';
  return { state: 'failed', reason: isJob ? 'it was deleted before its outcome was seen' : 'it was deleted' };
}

const hasFailed = (each: Watched) => healthNow(each).state === 'failed' || each.findings?.[0]?.isFatal === true;
const waitingFor = (ref: ObjectRef) => `waiting for ${describeId(ref)}`;

/** The waits of one application. Each may take as long as its timeout. */
export class Waiter {
  readonly progress: ProgressLine;
  readonly #explainer: Explainer;

  /** `changes` are all of the application's, whose secrets the cluster's messages may quote. */
  constructor(
    private readonly poller: Poller,
    readonly application: string,
    private readonly timeoutMs: number,
    changes: () => readonly Change[] = () => [],
  ) {
    this.progress = new ProgressLine(poller.target, application);
    this.#explainer = new Explainer(poller.target, changes);
  }

  /** `postHooks` are those that run once the wait is over. */
  async untilReady(objects: readonly Watched[], postHooks: readonly Change[] = []): Promise<void> {
    const unready = (list: readonly Watched[]) => list.filter((each) => healthNow(each).state !== 'ready');
    const { cluster } = this.poller.target;
    let pending = unready(objects);
    const idle = await Promise.all(pending.map(({ state }) => !hasWaitFor(state) && awaitsConsumer(cluster, state)));
    for (const [index, each] of pending.entries()) each.hasUnreadableClass = idle[index] === undefined;
    pending = pending.filter((_, index) => !idle[index]);
    await this.#poll(
      () => (pending.length === 0 || pending.some(hasFailed) ? undefined : this.#describe(pending)),
      async (delayMs, isSlow) => {
        const refs = pending.map(({ change }) => refOf(change.body));
        const seen = await this.poller.read(refs, { whole: true, delayMs });
        for (const each of pending) each.state = seen.get(each.change.object.id);
        pending = unready(pending);
        if (isSlow) await Promise.all(pending.map((each) => this.#diagnose(each)));
      },
      async () => {
        const culprits = pending.some(hasFailed) ? pending.filter(hasFailed) : pending;
        const now = Date.now();
        throwAll(await Promise.all(culprits.map((each) => this.#notReady(each, postHooks, now))));
      },
    );
  }

  /** A CRD can be megabytes, so discovery is asked first whether its kind is served. Only its own status tells why not. */
  async untilEstablished(crd: Watched): Promise<void> {
    const { cluster } = this.poller.target;
    const { id, body } = crd.change.object;
    const started = Date.now();
    const isServed = async () =>
      (await cluster.discovery()).kinds.some(({ plural, group }) => `${plural}.${group}` === id.name);
    while (crd.change.action === 'create' && !hasWaitFor(body) && Date.now() - started < DISCOVERY_WAIT_MS) {
      await this.poller.rediscover(pause((Date.now() - started) / 4));
      if (await isServed()) return;
    }
    await this.untilReady([crd]);
    // Instances are read in any version that discovery lists, so it must not list one that this write has retired.
    const listsRetired = async () =>
      (await cluster.discovery()).kinds.some(
        ({ plural, group, version }) =>
          `${plural}.${group}` === id.name &&
          !objectsAt(body, 'spec', 'versions').some(({ name, served }) => name === version && served),
      );
    const established = Date.now();
    while ((await listsRetired()) && Date.now() - established < DISCOVERY_WAIT_MS) {
      await this.poller.rediscover(pause(Date.now() - established));
    }
  }

  async untilGone(objects: readonly { ref: ObjectRef; uid: string | undefined }[]): Promise<void> {
    let left = objects;
    let isFirst = true;
    await this.#poll(
      () => left[0] && `${waitingFor(left[0].ref)} to be deleted`,
      async (delayMs) => {
        const refs = left.map(({ ref }) => ref);
        const seen = await this.poller.read(refs, { delayMs: isFirst ? 0 : delayMs });
        left = left.filter(({ ref, uid }) => seen.get(ref) && uidOf(seen.get(ref)) === uid);
        isFirst = false;
      },
      async () => {
        const hint = 'look at its finalizers, and at the controller that should clear them';
        throwAll(left.map(({ ref }) => new NylError(`${describeId(ref)} is still there ${this.#limit}`, { hint })));
      },
    );
  }

  /** A kind is served a moment after its CRD is established, or whenever the operator that brings it gets to it. */
  async untilServed(ref: ObjectRef): Promise<void> {
    const { cluster } = this.poller.target;
    let isServed = (await cluster.discovery()).find(ref) !== undefined;
    await this.#poll(
      () => (isServed ? undefined : `waiting for ${ref.kind} in ${apiVersionOf({ version: '', ...ref })}`),
      async (delayMs) => {
        await this.poller.rediscover(delayMs);
        isServed = (await cluster.discovery()).find(ref) !== undefined;
      },
    );
    (await cluster.discovery()).require(ref);
  }

  /** Asks `isOver` until it says so, or the time is up. `awaited` is for the progress line. */
  async until(awaited: ObjectRef, isOver: () => Promise<boolean>): Promise<void> {
    let isWaiting = !(await isOver());
    await this.#poll(
      () => (isWaiting ? waitingFor(awaited) : undefined),
      async (delayMs) => {
        await sleep(delayMs, undefined, { signal: this.poller.target.signal });
        isWaiting = !(await isOver());
      },
    );
  }

  get #limit(): string {
    return `after ${this.timeoutMs / 1000} s`;
  }

  /** Calls `look` for as long as `activity` says what is awaited, or until the time is up. Then `conclude` may fail. */
  #poll(
    activity: () => string | undefined,
    look: (delayMs: number, isSlow: boolean) => Promise<void>,
    conclude?: () => Promise<void>,
  ): Promise<void> {
    const started = Date.now();
    return this.progress.during(async () => {
      for (let text = activity(); text; text = activity()) {
        const waited = Date.now() - started;
        if (waited >= QUICK_MS) this.progress.show(text);
        await look(pause(waited), waited >= QUICK_MS);
        if (Date.now() - started >= this.timeoutMs) break;
      }
      await conclude?.();
    });
  }

  /** Such as `Deployment shop/web: OOMKilled, 1/3 ready`. Trouble comes first, since a narrow line is cut. */
  #describe(pending: readonly Watched[]): string {
    const inOrder = pending.toSorted((a, b) => Number(!a.findings?.length) - Number(!b.findings?.length));
    const named = inOrder.slice(0, NAMED_IN_A_LINE).map((each) => {
      const { change, state, findings: [finding] = [] } = each;
      const health = healthNow(each);
      const counts = state && health !== UNSEEN && !hasWaitFor(state) && replicaCounts(state);
      const subject = `${isHook(change.object) ? 'hook ' : ''}${describeId(change.object.id)}`;
      const quote = (text: string) => this.#explainer.quote(text, change);
      if (finding) return `${subject}: ${quote(finding.label)}${counts ? `, ${counts}` : ''}`;
      return `${subject}: ${counts || quote(health.reason)}`;
    });
    const more = pending.length - named.length;
    return `${named.join('; ')}${more > 0 ? `; and ${more} more` : ''}`;
  }

  /** Looks for causes, and reports those that are new. The error names one that ends the wait. */
  async #diagnose(watched: Watched): Promise<void> {
    const { change, state } = watched;
    watched.findings = state ? await this.poller.diagnoser.findings(state) : [];
    const subject = describeId(change.object.id);
    for (const finding of hasFailed(watched) ? [] : watched.findings) {
      const text = `${subject}: ${this.#explainer.quote(describeFinding(finding), change)}`;
      this.progress.sayOnce(`${subject} ${finding.text}`, text, this.#explainer.hintFor(finding));
    }
  }

  async #notReady(watched: Watched, postHooks: readonly Change[], now: number): Promise<NylError> {
    const { change, state, findings: earlier = [] } = watched;
    const { object } = change;
    const { diagnoser, target } = this.poller;
    const isFatal = earlier[0]?.isFatal;
    const findings = isFatal || !state ? earlier : await diagnoser.findings(state, now);
    if (target.options.logs && state) {
      const containers = findings.length > 0 ? findings : await diagnoser.runningContainer(state, now);
      await this.#explainer.printLogs(containers, change);
    }

    const { reason } = healthNow(watched);
    // The object's own status may state the cause already.
    const causes = findings.filter(({ pod, text, label }) => !reason.includes(pod ? text : label)).map(describeFinding);
    const why = [...(isFatal && causes.length > 0 ? [] : [reason]), ...causes.slice(0, NAMED_IN_A_LINE)].join('; ');
    const what = hasFailed(watched) ? 'has failed' : `is not ready ${this.#limit}`;
    const message = `${describeId(object.id)} ${what}: ${this.#explainer.quote(why, change)}`;
    const hint = this.#hint(watched, findings);
    // Pods that wait for a hook's migration crash or pass their deadline as often as they time out.
    const hooks = postHooks.map((hook) => describeId(hook.object.id)).join(', ');
    if (!hooks || isFatal) return refusal(object, message, hint);
    return refusal(
      object,
      `${message}\nstill waiting to run, once all is ready: the post hook ${hooks}`,
      `${hint}; if it cannot get ready without that hook, set \`wait: false\` on the application`,
    );
  }

  #hint(watched: Watched, findings: readonly Finding[]): string {
    const { object } = watched.change;
    const { diagnoser, target } = this.poller;
    if (watched.hasUnreadableClass && findings.length === 0) {
      return 'let this account get storageclasses in storage.k8s.io (see docs/ci.md): nyl does not wait for a claim whose class binds on first use';
    }
    const telling = findings.find(({ hint }) => hint) ?? findings.find(({ logs }) => logs);
    if (telling?.logs && isHook(object) && hasPolicy(object, 'hook-failed')) {
      const logs = target.options.logs ? 'its logs are above' : 'run again with --logs to see its logs';
      return [telling.hint ?? [], `its delete policy removes its Pod, so ${logs}`].flat().join('; ');
    }
    const specific = telling && this.#explainer.hintFor(telling);
    const general = this.#explainer.generalHint(object.id, watched.state, diagnoser.mayListPods(object.id.namespace));
    const mayBeSlow = !hasFailed(watched) && findings.length === 0;
    return specific ?? (mayBeSlow ? `${general}; if it only needs longer, raise the timeout` : general);
  }
}
