import { comparable } from '../model/applied.js';
import type { DesiredObject } from '../model/desired.js';
import { formatError, type NylError } from '../model/errors.js';
import type { Mask } from '../model/field-path.js';
import type { Json, JsonObject } from '../model/json.js';
import { guard } from '../model/masks.js';
import { once } from '../model/memo.js';
import { labelOf } from '../model/objects.js';
import { MASK, type Redactor } from '../model/redactor.js';
import { describeId, type ResourceId } from '../model/resource.js';
import { leavesOf } from '../model/tree.js';
import { type Cause, type Change, isWrite } from '../plan/changes/change.js';
import { notesOnOthers } from '../plan/changes/three-way/notes.js';
import type { DeletionPlan } from '../plan/deletion.js';
import type { ApplicationPlan, LeftAlone, Plan } from '../plan/plan.js';
import { describeSteps } from '../plan/put-off/steps.js';
import type { Removal } from '../plan/removals/removals.js';
import { DEPLOYMENT_LABEL } from '../state/owner.js';
import { type FieldChange, fieldChanges, shown } from './field-changes.js';

/** What happens to one object. It holds no secret. */
export interface ObjectResult extends ResourceId {
  /** An `orphan` has left the source and stays; after `forget`, nyl no longer tracks it under this application. */
  action: 'create' | 'update' | 'adopt' | 'replace' | 'hook' | 'delete' | 'orphan' | 'forget';
  cause?: Cause;
  /** For a hook, such as `pre-upgrade`. */
  event?: string;
  fields?: FieldChange[];
  /** For a `create` that has not been carried out yet. */
  manifest?: Json;
  /** It was planned, but its application failed before that was carried out. */
  notWritten?: true;
  notes: string[];
}

/** A chart that goes from one version to another. */
export interface ChartChange {
  name: string;
  from: string;
  to: string;
}

export interface ApplicationResult {
  name: string;
  state: 'unchanged' | 'planned' | 'succeeded' | 'failed' | 'skipped';
  /** Why it failed or was skipped. */
  reason?: string;
  /** It was skipped because the source gives a revision that a rollback undid. */
  held?: true;
  /** The revision that a rollback goes back to, or that `rollbackOnFailure` went back to. */
  rollbackTo?: number;
  /** What was planned. If the application failed, `notWritten` marks what did not happen. */
  changes: ObjectResult[];
  /** Absent if no chart changes its version. */
  charts?: ChartChange[];
  /** How many of its objects need nothing. */
  unchanged: number;
  notes: string[];
}

/** A plan, or what came of it. It holds no secret. */
export interface DeployResult {
  deployment: string;
  environment?: string;
  /** The kubeconfig context. */
  context: string;
  /** Nothing has been written. */
  dryRun: boolean;
  /** Something is, or would be, written or deleted. */
  changed: boolean;
  applications: ApplicationResult[];
  /** Why the plan cannot be, or was not, carried out. */
  errors: string[];
}

/** How the run of one application ended. */
export type Outcome =
  { state: 'succeeded' } | { state: 'skipped'; reason: string } | { state: 'failed'; error: NylError };

/** By the `object` of each change. `deleted` is a replacement that has got no further. */
export type WriteLog = Map<DesiredObject, 'written' | 'deleted'>;

export interface Redactors {
  redactor: Redactor;
  /** Knows only the names that were made from a secret. A name that merely looks like one stays readable. */
  secretNames: Redactor;
}

export interface ResultContext extends Redactors, Pick<DeployResult, 'deployment' | 'environment' | 'context'> {
  errors: readonly NylError[];
  /** By application. Absent for a plan that has not run. */
  outcomes?: ReadonlyMap<string, Outcome>;
  writes?: WriteLog;
}

const isEffective = ({ action, notWritten }: ObjectResult) => !notWritten && action !== 'orphan' && action !== 'forget';

export const identity = ({ group, kind, namespace, name }: ResourceId) => ({ group, kind, namespace, name });

/** Finds secret text that no mask covers. A key or a name that the source spells out is no secret, even if it equals one. */
export function secretFinder(body: JsonObject, masked: readonly Mask[], redactor: Redactor): (text: string) => boolean {
  const open = once(() => {
    const leaves = [...leavesOf(shown(guard(body, masked)))];
    return new Set(
      leaves.flatMap(([path, value]): readonly Json[] =>
        /^name(space)?$/.test(`${path.at(-1)}`) ? [...path, value] : path,
      ),
    );
  });
  return (text) => !redactor.isEmpty && redactor.redactDistinctive(text) !== text && !open().has(text);
}

function fieldsOf(
  { object, live, after, entry }: Change,
  isSecretText: (text: string) => boolean,
  hasSecrets: boolean,
) {
  if (!live || !after) return undefined;
  const side = (state: typeof live) => guard(comparable(state), object.masked, isSecretText);
  const fields = fieldChanges(side(live), side(after));
  // Without a record of where its secrets were, any old value of an application that has some may be one.
  const hasNoMaskRecord = !entry && (hasSecrets || labelOf(live, DEPLOYMENT_LABEL) !== undefined);
  const hide = (field: FieldChange) =>
    field.before === undefined || field.path.includes('"nyl/') ? field : { ...field, before: MASK };
  return hasNoMaskRecord ? fields.map(hide) : fields;
}

function uncheckedNotes({ isUnchecked, putOff, action }: Change): string[] {
  const note = 'the server cannot check it yet';
  if (putOff) return [note, `it is checked after ${describeSteps(putOff)}`];
  return isUnchecked && action !== 'replace' ? [note] : [];
}

const notesOf = (change: Change) => [...change.notes, ...notesOnOthers(change)];

function changeResult(change: Change, { redactor, outcomes }: ResultContext, hasSecrets: boolean): ObjectResult {
  const { object, action, cause, body } = change;
  const notes = notesOf(change);
  const isSecretText = secretFinder(body, object.masked, redactor);
  const isShownWhole = action === 'create' && !outcomes;
  return {
    ...identity(object.id),
    action: action === 'none' ? 'update' : action,
    cause,
    fields: action === 'create' ? undefined : fieldsOf(change, isSecretText, hasSecrets),
    manifest: isShownWhole
      ? shown(guard(body, object.masked, redactor.mayBeIn(body) ? isSecretText : undefined))
      : undefined,
    notes: outcomes ? notes : [...notes, ...uncheckedNotes(change)],
  };
}

function hookResult(hook: Change, event: string, isPlanned = false): ObjectResult {
  return { ...identity(hook.object.id), action: 'hook', event, notes: isPlanned ? uncheckedNotes(hook) : [] };
}

function removalResults(application: string, all: readonly Removal[]): ObjectResult[] {
  const removals = all.filter((removal) => removal.application === application);
  const actions = { delete: 'delete', keep: 'orphan', forget: 'forget' } as const;
  const told = removals.filter(({ action, reason }) => action === 'delete' || reason !== undefined);
  return told.map(({ entry, action, reason }) => ({
    ...identity(entry),
    action: actions[action],
    cause: 'source',
    notes: reason ? [reason] : [],
  }));
}

type ChartUse = { id: string; chart?: { name: string; version: string } };

export function chartChanges(before: readonly ChartUse[], after: readonly ChartUse[]): ChartChange[] | undefined {
  const changes = after.flatMap(({ id, chart }) => {
    const from = before.find((earlier) => earlier.id === id)?.chart?.version;
    return chart && from !== undefined && from !== chart.version ? { name: chart.name, from, to: chart.version } : [];
  });
  return changes.length > 0 ? changes : undefined;
}

/** `result`, for an application that did not succeed. */
function asFarAsWritten(result: ObjectResult, { object }: Change, { writes }: ResultContext): ObjectResult {
  const step = writes?.get(object);
  if (step !== 'deleted') return step ? result : { ...result, notWritten: true };
  return { ...result, action: 'delete', fields: undefined, notes: ['its replacement was not created'] };
}

function ownResults(
  { settings, changes, releases, notes, inventory, rollback }: ApplicationPlan,
  about: ResultContext,
) {
  const { state = 'succeeded' } = about.outcomes?.get(settings.name) ?? {};
  const told = (change: Change, result: ObjectResult) =>
    state === 'succeeded' ? result : asFarAsWritten(result, change, about);
  const hooks = (phase: 'pre' | 'post') =>
    releases.flatMap((release) =>
      release[phase].map((hook) => told(hook, hookResult(hook, `${phase}-${release.event}`, !about.outcomes))),
    );
  const written = changes.filter((change) => isWrite(change) && change.sharing !== 'createdByOtherApp');
  const hasSecrets = changes.some(({ object }) => object.masked.length > 0);
  const idle = changes.filter((change) => !isWrite(change));
  // In a rollback the source has no say.
  const withoutCause = (result: ObjectResult) => (rollback ? { ...result, cause: undefined } : result);
  return {
    changes: [
      ...hooks('pre'),
      ...written.map((change) => told(change, withoutCause(changeResult(change, about, hasSecrets)))),
      ...hooks('post'),
    ],
    charts: chartChanges(
      inventory?.releases ?? [],
      releases.map(({ record }) => record),
    ),
    rollbackTo: rollback?.to,
    unchanged: idle.length,
    notes: [
      ...notes,
      ...idle.flatMap((change) => notesOf(change).map((note) => `${describeId(change.object.id)}: ${note}`)),
    ],
  };
}

type Parts = Pick<ApplicationResult, 'name' | 'changes' | 'charts' | 'rollbackTo' | 'unchanged' | 'notes'>;

function applicationResult({ name, ...parts }: Parts, { outcomes }: ResultContext): ApplicationResult {
  const outcome = outcomes?.get(name);
  if (outcome?.state === 'skipped') {
    // Another application may have needed its Namespace or CRD.
    return { name, ...outcome, ...parts, changes: parts.changes.filter(isEffective), notes: [] };
  }
  if (outcome?.state === 'failed') return { name, state: 'failed', reason: outcome.error.message, ...parts };
  const state = outcomes ? 'succeeded' : 'planned';
  return { name, state: parts.changes.some(isEffective) ? state : 'unchanged', ...parts };
}

function skipped({ name, reason, held }: LeftAlone): ApplicationResult {
  return { name, state: 'skipped', reason, held, changes: [], unchanged: 0, notes: [] };
}

/** Takes secrets out of the free text of a result, and the names that were made from one out of all of it. */
export function redacted<T>(value: T, { redactor, secretNames }: Redactors): T {
  if (redactor.isEmpty) return value;
  const visit = (node: unknown, key: string): unknown => {
    if (typeof node === 'string') {
      if (['action', 'state', 'cause'].includes(key)) return node;
      return secretNames.redact(['reason', 'description'].includes(key) ? redactor.redactDistinctive(node) : node);
    }
    if (typeof node !== 'object' || node === null) return node;
    // A manifest can be megabytes, and has been searched for secrets already.
    if (key === 'manifest' && secretNames.isEmpty) return node;
    if (Array.isArray(node)) return node.map((item) => visit(item, key));
    return Object.fromEntries(Object.entries(node).map(([name, child]) => [name, visit(child, name)]));
  };
  return visit(value, '') as T;
}

function toResult(parts: readonly Parts[], leftAlone: readonly LeftAlone[], about: ResultContext): DeployResult {
  const { deployment, environment, context, redactor, outcomes } = about;
  const applications = [...parts.map((each) => applicationResult(each, about)), ...leftAlone.map(skipped)];
  const errors = about.errors.map((error) => formatError(redactor.scrub(error)));
  const changed = applications.some(({ changes }) => changes.some(isEffective));
  return redacted({ deployment, environment, context, dryRun: !outcomes, changed, applications, errors }, about);
}

/** What users are shown of a plan. */
export function toDeployResult(
  { applications, removed, disabled, leftAlone, removals }: Plan,
  about: ResultContext,
): DeployResult {
  const planned = applications.map((application) => {
    const { name } = application.settings;
    const own = ownResults(application, about);
    return { name, ...own, changes: [...own.changes, ...removalResults(name, removals)] };
  });
  const gone = removed.map((name) => {
    const notes = [disabled?.includes(name) ? 'it is disabled' : 'it is no longer in the source'];
    return { name, changes: removalResults(name, removals), unchanged: 0, notes };
  });
  return toResult([...planned, ...gone], leftAlone, about);
}

export function toDeletionResult(
  { inventories, leftAlone, removals, hooks }: DeletionPlan,
  about: ResultContext,
): DeployResult {
  const parts = inventories.map(({ application: name }) => {
    const { pre = [], post = [] } = hooks.get(name) ?? {};
    const changes = [
      ...pre.map((hook) => hookResult(hook, 'pre-delete')),
      ...removalResults(name, removals),
      ...post.map((hook) => hookResult(hook, 'post-delete')),
    ];
    return { name, changes, unchanged: 0, notes: [] };
  });
  return toResult(parts, leftAlone, about);
}
