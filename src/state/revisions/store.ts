import type { Cluster, RequestOptions } from '../../kube/cluster.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { sha256 } from '../../model/digest.js';
import { NylError } from '../../model/errors.js';
import { stringAt } from '../../model/json.js';
import { memo } from '../../model/memo.js';
import { describeId } from '../../model/resource.js';
import { type Owner, ownerId } from '../owner.js';
import { type Revision, type SecretValues, type StoredObject, unpack, withValues } from './format.js';
import { type Part, REVISION_LABEL, type RevisionRecord } from './history.js';

const DATA_KEY = 'part.gz';
const SECRET = { group: '', kind: 'Secret' };

/** A part that is gone, was never written, or may not be read by this account. */
export class MissingPartError extends NylError {}

/** A part that does not match its digest in the inventory. */
export class AlteredPartError extends NylError {}

const describePart = (part: Part) => describeId({ ...SECRET, ...part });

/** The Secrets that hold the revisions of one deployment. */
export class RevisionStore {
  readonly #contents = new Map<string, Promise<Revision | SecretValues>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly owner: Owner,
    private readonly stateNamespace: string,
  ) {}

  async write({ namespace, name }: Part, data: Buffer, options?: RequestOptions): Promise<void> {
    const metadata = { name, namespace, labels: { [REVISION_LABEL]: ownerId(this.owner) } };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, type: REVISION_LABEL };
    await this.cluster.apply(
      { ...secret, data: { [DATA_KEY]: data.toString('base64') } },
      { ...options, force: true, metadataOnly: true },
    );
  }

  /** Gives a warning for each part that the cluster would not delete. */
  async remove(parts: readonly Part[]): Promise<string[]> {
    const removeOne = async (part: Part) => {
      try {
        await this.cluster.delete({ ...SECRET, namespace: part.namespace, name: part.name });
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        if (!part.isMissing) return [`${describePart(part)} holds an old revision; delete it by hand: ${error.detail}`];
      }
      return [];
    };
    return (await Promise.all(parts.map(removeOne))).flat();
  }

  /** The revision, with its secret values still withheld. */
  read({ parts }: RevisionRecord): Promise<Revision> {
    return this.#unpack(parts.filter(({ holds }) => holds === 'objects'));
  }

  /** One of the revision's objects, with its secret values. */
  async reveal({ parts }: RevisionRecord, object: StoredObject): Promise<StoredObject> {
    if (!object.withheld) return object;
    const home = object.id.namespace ?? this.stateNamespace;
    const own = parts.filter(({ holds, namespace }) => holds === 'values' && namespace === home);
    return withValues(object, await this.#unpack<SecretValues>(own));
  }

  #unpack<T extends Revision | SecretValues>(parts: readonly Part[]): Promise<T> {
    const fetchAll = async () => unpack<T>(await Promise.all(parts.map((part) => this.#fetch(part))));
    return memo(this.#contents, JSON.stringify(parts), fetchAll) as Promise<T>;
  }

  async #fetch(part: Part): Promise<Buffer> {
    const { namespace, name, digest, isMissing } = part;
    if (isMissing) throw new MissingPartError(`it was stored without its secret values for the namespace ${namespace}`);
    // In the state namespace, an account may have the right to list Secrets and not to get them.
    const [secret] = await this.cluster
      .list(SECRET, { namespace, fieldSelector: `metadata.name=${name}` })
      .catch((error) => {
        throw hasStatus(error, 403) ? new MissingPartError(error.message) : error;
      });
    if (!secret) throw new MissingPartError(`its part ${describePart(part)} is gone`);
    const data = Buffer.from(stringAt(secret, 'data', DATA_KEY) ?? '', 'base64');
    if (sha256(data) === digest) return data;
    throw new AlteredPartError(`its part ${describePart(part)} is not what nyl stored`, {
      hint: 'find out who changed that Secret',
    });
  }
}
