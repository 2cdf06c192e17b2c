import { setTimeout as sleep } from 'node:timers/promises';
import { refOf } from '../../kube/cluster.js';
import { unlessForbidden } from '../../kube/errors.js';
import { refusal } from '../../model/desired.js';
import type { JsonObject } from '../../model/json.js';
import { memo, once } from '../../model/memo.js';
import { isNamespace } from '../../model/objects.js';
import { describeId, groupKind, keyOf, type ResourceId } from '../../model/resource.js';
import { type Change, isWrite } from '../../plan/changes/change.js';
import { isAllocated, type Rejection } from '../../plan/changes/rejection.js';
import { type ApplicationPlan, changesAndHooksOf, mapChanges, type Plan } from '../../plan/plan.js';
import { addressesOf, isService, withoutAddresses } from '../../plan/put-off/addresses.js';
import { freedAddresses, policyIn, type Question, stepsThatMayAnswer } from '../../plan/put-off/answers.js';
import { deadlineOf, type Step, type Surroundings, surroundingsOf } from '../../plan/put-off/steps.js';
import { isWebhookConfiguration, unansweredWebhook } from '../../plan/put-off/webhooks.js';
import { hasContents } from '../../plan/removals/contents.js';
import { isPermitted } from '../../plan/removals/protection.js';
import type { Removal } from '../../plan/removals/removals.js';
import type { Target } from '../target.js';
import { dryRunChange, withGuessedOutcome } from './change.js';
import { refuseKeptValues } from './drops.js';

const ADMISSION = 'admissionregistration.k8s.io';
const ALLOCATED: Rejection = { status: 422, detail: '', causes: [{ field: 'spec', message: 'already allocated' }] };

/** Decides, for one plan, which failed checks are made again after an earlier step of the run. */
export class PutOffChecks {
  readonly #reads = new Map<string, Promise<JsonObject | undefined>>();

  constructor(
    private readonly target: Target,
    private readonly plan: Plan,
  ) {}

  /** `application` with those refusals put off that a step from `from` on may answer. */
  inApplication(application: ApplicationPlan, from: number): Promise<ApplicationPlan> {
    const around = once(() => surroundingsOf(application, this.plan));
    return mapChanges(application, async (change) => {
      const isNewService = change.action === 'create' && isService(change.object.id);
      if (!change.failure && !(isNewService && addressesOf(change.body).length > 0)) return change;
      const decided = await this.decide(change, change, around(), from);
      if (!decided.failure || !unansweredWebhook(decided.failure)) return decided;
      // Nothing in the run brings that webhook back, but it may only be restarting.
      await sleep(1000);
      return this.decide(change, await this.tryAgain(change), around(), from);
    });
  }

  /** The outcome of another dry run. `namespaces` are yet to be created. */
  async tryAgain(change: Change, namespaces: ReadonlySet<string> = new Set()): Promise<Change> {
    const { refusal, failure, putOff, isUnchecked, after, ...untried } = change;
    const body = await this.target.schemas.resolveNulls(change.body);
    // Discovery may not list a version yet that a CRD of this run has just added.
    const { version = '' } = refOf(body);
    const isServed = (await this.target.cluster.discovery()).versionsOf(change.object.id).includes(version);
    const kinds = new Map(isServed ? [] : [[groupKind(change.object.id), [version]]]);
    const tried = await dryRunChange(this.target, { ...untried, body }, { namespaces, kinds, hasStubs: false });
    return refuseKeptValues(this.target, tried);
  }

  /** `tried` is the outcome of `change`. It is put off if a step from `from` on may answer its failure. */
  async decide(change: Change, tried: Change, around: Surroundings, from: number): Promise<Change> {
    const deadline = deadlineOf(change, around.application);
    const inTime = (steps: Step[]) => steps.filter(({ moment }) => moment >= from && moment <= deadline);
    const ask = (failure: Rejection) => this.#question(change, failure, around);
    const putOff = (steps: Step[]) => {
      const guess = withGuessedOutcome({ ...tried, refusal: undefined, failure: undefined });
      return isWrite(guess) ? { ...guess, putOff: steps } : guess;
    };
    const stepsFor = async ({ failure }: Change) => (failure ? inTime(stepsThatMayAnswer(await ask(failure))) : []);

    // A dry run does not see that a cluster IP is taken.
    const mayBeTaken = tried.failure ? isAllocated(tried.failure) : !tried.refusal;
    if (!isService(change.object.id) || !mayBeTaken || addressesOf(change.body).length === 0) {
      const steps = await stepsFor(tried);
      return steps.length > 0 ? putOff(steps) : tried;
    }
    const { addresses, steps } = freedAddresses(await ask(ALLOCATED));
    const freeing = inTime(steps);
    if (freeing.length === 0) return this.#refuseForOrphan(tried);
    // A taken port hides the Service's other faults. So it is tried without that port, before an orphan is deleted for it.
    const created = around.writes.filter(
      ({ change: { object, action } }) => action === 'create' && isNamespace(object.id),
    );
    const namespaces = new Set(
      created.filter(({ moment }) => moment >= from).map((write) => write.change.object.id.name),
    );
    const rest = await this.tryAgain({ ...tried, body: withoutAddresses(tried.body, addresses) }, namespaces);
    const others = await stepsFor(rest);
    return rest.refusal && others.length === 0 ? { ...tried, refusal: rest.refusal } : putOff([...others, ...freeing]);
  }

  /** Names the orphan that has a Service's address, if it is one that this run does not delete early. */
  async #refuseForOrphan(change: Change): Promise<Change> {
    const wanted = addressesOf(change.body);
    for (const { entry, action, reason, isDone } of this.plan.removals.filter(({ entry }) => isService(entry))) {
      if (action === 'forget' || isDone) continue;
      const taken = addressesOf(await this.#read(entry)).find((address) => wanted.includes(address));
      if (!taken) continue;
      const message = `${describeId(change.object.id)} asks for ${taken}, which is already allocated to the orphan ${describeId(entry)}`;
      const hint = action === 'keep' ? `${reason}` : 'prune it in one run, and take its address in the next';
      return { ...change, refusal: refusal(change.object, message, hint), failure: undefined };
    }
    return change;
  }

  async #question(change: Change, failure: Rejection, around: Surroundings): Promise<Question> {
    const [orphans, admission] = await Promise.all([this.#orphans(), this.#admission(failure)]);
    return { ...around, change, failure, plan: this.plan, orphans, admission };
  }

  /** Those that the run deletes without `--prune-protected`. */
  readonly #orphans = once(() => {
    const isUnprotected = ({ entry, action }: Removal) =>
      action === 'delete' && !hasContents(entry) && !isPermitted(entry, this.target.options.pruneProtected);
    const withLive = async (removal: Removal) => {
      const { entry } = removal;
      return { removal, live: isService(entry) || isWebhookConfiguration(entry) ? await this.#read(entry) : undefined };
    };
    return Promise.all(this.plan.removals.filter(isUnprotected).map(withLive));
  });

  async #admission(failure: Rejection): Promise<Question['admission']> {
    const names = policyIn(failure);
    if (!names) return undefined;
    const [policy, binding] = await Promise.all([
      this.#read({ group: ADMISSION, kind: 'ValidatingAdmissionPolicy', name: names.policy }),
      this.#read({ group: ADMISSION, kind: 'ValidatingAdmissionPolicyBinding', name: names.binding }),
    ]);
    return policy && binding && { policy, binding };
  }

  #read(id: ResourceId): Promise<JsonObject | undefined> {
    return memo(this.#reads, keyOf(id), () => this.target.cluster.get(id).catch(unlessForbidden));
  }
}

/** `plan` with each refusal put off that an earlier step of the run may answer. */
export async function putOffChecks(target: Target, plan: Plan): Promise<Plan> {
  const checks = new PutOffChecks(target, plan);
  const applications = await Promise.all(plan.applications.map((each) => checks.inApplication(each, 0)));
  const blocked = new Map<Removal, ResourceId>();
  for (const { object, putOff = [] } of applications.flatMap(changesAndHooksOf)) {
    for (const { orphan } of putOff) if (orphan) blocked.set(orphan, object.id);
  }
  const noted = (removal: Removal) => {
    const id = blocked.get(removal);
    return id ? { ...removal, reason: `it is deleted early, because it blocks ${describeId(id)}` } : removal;
  };
  return { ...plan, applications, removals: plan.removals.map(noted) };
}
