import { isDeepStrictEqual } from 'node:util';
import { refOf } from '../../kube/cluster.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { comparable, onlyIfAbsent } from '../../model/applied.js';
import { refusal } from '../../model/desired.js';
import { FIELD_MANAGER } from '../../model/field-manager.js';
import { type JsonObject, type Path, valueAt } from '../../model/json.js';
import { builtInScope } from '../../model/kinds.js';
import { idOf, isCreatedByCluster, isDefinition, resourceVersionOf, uidOf } from '../../model/objects.js';
import { describeId } from '../../model/resource.js';
import { retryOnFailure } from '../../model/retry.js';
import { without, withValue } from '../../model/tree.js';
import { isAboutOldVersion, restatedManagedFields } from '../../plan/changes/api-version.js';
import { type Change, hasGenerated, managerOf } from '../../plan/changes/change.js';
import { isInvalid, rejectionError } from '../../plan/changes/rejection.js';
import { growthPatch } from '../../plan/changes/stateful-set.js';
import { withFieldsTaken } from '../../state/field-sets.js';
import { inheritedManagedFields } from '../../state/managed-fields.js';
import { isOurs } from '../../state/owner.js';
import { sending, type Target } from '../target.js';
import { awaitAll } from './await-all.js';
import { deleteUnlessProtected } from './safe-delete.js';
import type { Waiter } from './wait.js';

export function unexpectedObject({ object }: Change) {
  const message = `${describeId(object.id)} was created by someone else during this apply`;
  return refusal(object, message, 'run nyl diff to see how things stand now');
}

/** True if applying `body` would alter nothing in `live`, as when an earlier attempt arrived and its answer did not. */
async function isAlreadyApplied(target: Target, body: JsonObject, live: JsonObject): Promise<boolean> {
  const after = await target.cluster.apply(body, { ...sending(target), dryRun: true, force: true });
  // A controller may have written to the new object between the two requests.
  const current = resourceVersionOf(after) === resourceVersionOf(live) ? live : await target.cluster.get(refOf(body));
  return [live, current].some((state) => state && isDeepStrictEqual(comparable(state), comparable(after)));
}

async function applyIfAbsent(target: Target, { body, object }: Change): Promise<JsonObject> {
  // A CRD can be megabytes, and has no status yet, so the server need not send it back.
  const metadataOnly = isDefinition(object.id);
  const state = await target.cluster.apply(onlyIfAbsent(body), { ...sending(target), metadataOnly });
  return metadataOnly ? { ...without(body, [['status']]), metadata: state.metadata ?? null } : state;
}

/** The plan took the object to be missing, and may have made new passwords for it. So one that exists is not replaced. */
async function create(target: Target, change: Change): Promise<JsonObject> {
  const { cluster, owner } = target;
  const { body, object, sharing } = change;
  try {
    return await applyIfAbsent(target, change);
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const live = await cluster.get(refOf(body));
    if (!live) return applyIfAbsent(target, change);
    if (sharing === 'createOnly' || sharing === 'createdByOtherApp') return live;
    if (isCreatedByCluster(object.id)) return cluster.apply(body, { ...sending(target), force: true });
    if (isOurs(live, owner) && (await isAlreadyApplied(target, body, live))) return live;
    throw unexpectedObject(change);
  }
}

/** Replaces the object's `managedFields` with what `rewrite` makes of them, if anything. */
async function rewriteManagedFields(
  { cluster, signal }: Target,
  body: JsonObject,
  rewrite: (live: JsonObject) => JsonObject[] | undefined,
): Promise<void> {
  const attempt = async () => {
    const live = await cluster.get(refOf(body));
    const managedFields = live && rewrite(live);
    if (!managedFields) return;
    const resourceVersion = resourceVersionOf(live) ?? '';
    await cluster.patch(refOf(body), { metadata: { resourceVersion, managedFields } }, { signal });
  };
  await retryOnFailure(attempt, () => ({ minTimeout: 20, shouldRetry: ({ error }) => hasStatus(error, 409) }));
}

/** A patch that removes the `clears`. It also sets the fields beside each, or the server would put the default back. */
function clearingPatch({ body, clears = [] }: Change): JsonObject {
  const withSiblings = (patch: JsonObject, path: Path) =>
    withValue(patch, path.slice(0, -1), valueAt(body, ...path.slice(0, -1)));
  return clears.reduce((patch, path) => withValue(patch, path, null), clears.reduce(withSiblings, {}));
}

async function deleteForReplacement(target: Target, change: Change, waiter: Waiter): Promise<void> {
  const { object, body, keepsPods, growsClaims = [] } = change;
  // The claims come first: once the old StatefulSet is gone, the next run would not know that they are to grow.
  await awaitAll(growsClaims.map((each) => target.cluster.patch(idOf(each.claim), growthPatch(each), sending(target))));
  const live = await target.cluster.get(refOf(body));
  if (!live || uidOf(live) !== uidOf(change.live)) return;
  const candidate = { live, keepsPods, hasGenerated: hasGenerated(change) };
  const [reason] = (await deleteUnlessProtected(target, [candidate])).values();
  if (reason) {
    const hint = 'undo the change, or give the object a new name';
    throw refusal(object, `${describeId(object.id)} cannot be recreated: ${reason}`, hint);
  }
  target.writes?.set(object, 'deleted');
  await waiter.untilGone([{ ref: refOf(body), uid: uidOf(live) }]);
}

/** Makes the patches that have to come before the apply of an update, if it needs any. */
export async function prepareUpdate(target: Target, change: Change): Promise<void> {
  const { cluster } = target;
  const { body, drops = [] } = change;
  const inheritsFrom = [...(change.inheritsFrom ?? [])];
  if (change.restatesVersion) {
    await rewriteManagedFields(target, body, restatedManagedFields);
    // That patch comes to own the defaults of the new version.
    inheritsFrom.push(FIELD_MANAGER);
  }
  if (change.clears?.length) {
    await cluster.patch(refOf(body), clearingPatch(change), sending(target));
    inheritsFrom.push(FIELD_MANAGER);
  }
  if (inheritsFrom.length > 0) {
    // Until the fields of Helm and kubectl are ours, removing one from the source would not remove it.
    await rewriteManagedFields(target, body, (live) => inheritedManagedFields(live, inheritsFrom));
  }
  if (drops.length > 0) await rewriteManagedFields(target, body, (live) => withFieldsTaken(live, drops));
}

async function send(target: Target, change: Change, waiter: Waiter): Promise<JsonObject> {
  const { cluster, owner } = target;
  const { action, body, force } = change;
  if (action === 'replace') await deleteForReplacement(target, change, waiter);
  if (action === 'create' || action === 'replace') return create(target, change);
  await prepareUpdate(target, change);
  try {
    return await cluster.apply(body, { ...sending(target), force, fieldManager: managerOf(owner, change) });
  } catch (error) {
    // A hook that is updated in place has had no dry run to find this out.
    if (change.restatesVersion || !(error instanceof ApiError && isAboutOldVersion(error))) throw error;
    return send(target, { ...change, restatesVersion: true }, waiter);
  }
}

/** A new kind, a new namespace's ServiceAccount, a binding's Role or a raised quota is there a moment later. */
const isTooEarly = (error: unknown) =>
  hasStatus(error, 403, 404) &&
  /(serviceaccount|role(binding)?s\.rbac\S+) .* not found|exceeded quota|status unknown for quota|could not find the requested resource|^HTTP 404/.test(
    error.detail,
  );

/** For a moment after a CRD has changed, the server still checks its instances against the old schema. */
const mayHaveMetOldSchema = ({ isUnchecked, object }: Change, error: unknown) =>
  isUnchecked === true &&
  builtInScope(object.id) === undefined &&
  error instanceof ApiError &&
  (isInvalid(error) || error.detail.includes('failed to create typed patch object'));

/** Carries out one change, and gives the object as the server has it then. */
export async function write(target: Target, planned: Change, waiter: Waiter): Promise<JsonObject> {
  await waiter.untilServed(refOf(planned.body));
  // The plan had no schema for a kind that a hook or an operator has installed since.
  const change = { ...planned, body: await target.schemas.resolveNulls(planned.body) };
  try {
    const patience = { retries: 6, minTimeout: 100, signal: target.signal };
    const mayPass = ({ error }: { error: Error }) => isTooEarly(error) || mayHaveMetOldSchema(change, error);
    const attempt = () => send(target, change, waiter);
    target.signal?.throwIfAborted();
    const state = await retryOnFailure(attempt, () => ({ ...patience, shouldRetry: mayPass }));
    target.writes?.set(change.object, 'written');
    return state;
  } catch (error) {
    throw error instanceof ApiError ? rejectionError(change, error) : error;
  }
}

/** Completes a Job that was written without its TTL. The uid keeps this from running it again if it has gone. */
export function restoreTtl({ cluster, signal }: Target, { body }: Change, state: JsonObject): Promise<JsonObject> {
  return cluster.apply(withValue(body, ['metadata', 'uid'], uidOf(state)), { signal });
}
