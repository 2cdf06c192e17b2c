import { isDeepStrictEqual } from 'node:util';
import { unlessAborted } from '../model/abort.js';
import { NylError } from '../model/errors.js';
import type { JsonObject } from '../model/json.js';
import type { DeployResult } from '../report/deploy-result.js';
import type { Inventories } from '../state/inventory.js';
import { withLease } from '../state/lease.js';
import type { Target } from './target.js';

/** A plan that has passed every check. */
export interface Prepared<Shown, Result> {
  /** False if running it writes nothing. */
  writes: boolean;
  /** The state namespace, if the plan creates it. */
  stateNamespace?: JsonObject;
  /** What the user is asked to confirm. Undefined if the plan changes nothing that a user would see. */
  toConfirm(): Shown | undefined;
  /** Removes what would keep the run from taking the Lease. `version` is that of the inventories behind the plan. */
  unlock?(version: string): Promise<void>;
  run(target: Target): Promise<Result>;
}

/** Asked before the first write. */
export type Confirm<Shown> = (plan: Shown) => Promise<boolean>;

export const ifChanged = (result: DeployResult) => (result.changed ? result : undefined);

/**
 * Plans, asks, takes the Lease and runs. The plan comes first, because taking the Lease is a write. It is made
 * again if another run was at work in the meantime.
 */
export async function transact<Shown, Result>(
  target: Target,
  prepare: (inventories: Inventories) => Promise<Prepared<Shown, Result>>,
  confirm: Confirm<Shown> | undefined,
): Promise<Result> {
  const { store } = target;
  let confirmed: Shown | undefined;
  const ask = async (prepared: Prepared<Shown, Result>) => {
    const shown = confirm && prepared.toConfirm();
    if (!shown || isDeepStrictEqual(shown, confirmed)) return;
    if (!(await confirm?.(shown))) throw new NylError('cancelled; nothing was changed');
    confirmed = shown;
  };

  const { inventories, version } = await store.read();
  const first = await unlessAborted(target, prepare(inventories));
  if (!first.writes) return first.run(target);
  await ask(first);
  await first.unlock?.(version);

  const wasBusy = [...inventories.values()].some(({ lastApply }) => lastApply.result === 'started');
  const lease = {
    namespace: store.namespace,
    namespaceManifest: first.stateNamespace,
    isFirstRun: inventories.size === 0,
    waitMs: target.options.timeoutMs,
  };
  return withLease({ ...target, ...lease }, async (signal) => {
    const locked = { ...target, signal };
    if (!wasBusy && version === (await store.version())) return first.run(locked);
    const second = await unlessAborted(locked, prepare((await store.read()).inventories));
    await ask(second);
    return second.run(locked);
  });
}
