import type { Cluster } from '../kube/cluster.js';
import { hasStatus } from '../kube/errors.js';
import type { JsonObject } from '../model/json.js';
import { resourceVersionOf } from '../model/objects.js';
import type { Inventories } from './inventory.js';
import {
  fromSecret,
  INVENTORY_LABEL,
  type Inventory,
  inventoryName,
  inventorySelector,
  ownerOf,
  toSecret,
} from './inventory.js';
import type { Owner } from './owner.js';
import { partsOf, unusedParts } from './revisions/history.js';
import { RevisionStore } from './revisions/store.js';

const DEFAULT_STATE_NAMESPACE = 'nyl-system';

const SECRET = { group: '', kind: 'Secret' };

export interface Snapshot {
  /** By application. */
  inventories: Inventories;
  /** Differs after any write to any of them. */
  version: string;
}

function versionOf(secrets: readonly JsonObject[]): string {
  return secrets.map(resourceVersionOf).join();
}

export function rethrowWithStateHint(error: unknown): never {
  if (hasStatus(error, 403)) {
    error.hint = 'nyl keeps its inventory and its Lease there; grant that right, or set spec.cluster.stateNamespace';
  }
  throw error;
}

/** The inventories of one deployment in one environment. Hold its Lease while writing. */
export class InventoryStore {
  readonly revisions: RevisionStore;

  constructor(
    private readonly cluster: Cluster,
    private readonly owner: Owner,
    readonly namespace = DEFAULT_STATE_NAMESPACE,
  ) {
    this.revisions = new RevisionStore(cluster, owner, namespace);
  }

  async read(): Promise<Snapshot> {
    const secrets = await this.#list(false);
    const inventories = secrets.map(fromSecret).map((inventory) => [inventory.application, inventory] as const);
    return { inventories: new Map(inventories), version: versionOf(secrets) };
  }

  /** The owner of each inventory in the namespace, of whichever deployment. */
  async owners(): Promise<Owner[]> {
    return (await this.cluster.list(SECRET, { namespace: this.namespace, labelSelector: INVENTORY_LABEL })).map(
      ownerOf,
    );
  }

  async version(): Promise<string> {
    return versionOf(await this.#list(true));
  }

  async write(inventory: Inventory): Promise<void> {
    await this.cluster
      .apply(toSecret(this.owner, this.namespace, inventory), { force: true, metadataOnly: true })
      .catch(rethrowWithStateHint);
  }

  /** Removes the inventories with their revisions, but for those that a renamed application goes on with. Gives warnings. */
  async remove(applications: readonly string[]): Promise<string[]> {
    if (applications.length === 0) return [];
    const all = [...(await this.read()).inventories.values()];
    const parts = (isRemoved: boolean) =>
      all.filter(({ application }) => applications.includes(application) === isRemoved).flatMap(partsOf);
    const warnings = await this.revisions.remove(unusedParts(parts(true), parts(false)));
    const names = applications.map((application) => inventoryName(this.owner, application));
    await Promise.all(names.map((name) => this.cluster.delete({ ...SECRET, namespace: this.namespace, name })));
    return warnings;
  }

  #list(metadataOnly: boolean): Promise<JsonObject[]> {
    const labelSelector = inventorySelector(this.owner);
    return this.cluster
      .list(SECRET, { namespace: this.namespace, labelSelector, metadataOnly })
      .catch(rethrowWithStateHint);
  }
}
