import type { ChartRequest, Helm } from '../helm/helm.js';
import type { AlterLookup, ClusterView, LookupOptions } from '../model/desired.js';
import { NylError, placed } from '../model/errors.js';
import { isObject, type JsonObject } from '../model/json.js';
import { idOf, isSecret } from '../model/objects.js';
import type { Origin, Resource } from '../model/resource.js';
import { fromBase64, toBase64 } from '../model/text.js';

/** The first render of a chart that asks the cluster. */
export interface LookupRender {
  resources: Resource[];
  /** The API paths that it asked for, and the objects that it was given. */
  reads: readonly string[];
  found: JsonObject[];
  /** No random or clock function ran, so it is the real render even if a pinned one was asked for. */
  isSteady?: boolean;
  /** Why the chart could not be rendered against the cluster. It was rendered without. */
  failure?: NylError;
  /** Renders it, or a variant of it, in the same way again. */
  repeat(request: ChartRequest, alter?: AlterLookup): Promise<Resource[]>;
}

/** Gives a Secret other values of the same length. */
export const disguiseSecret: AlterLookup = (object) => {
  if (!isSecret(idOf(object)) || !isObject(object.data)) return object;
  const disguise = (text: string) => text.replace(/./gsu, (character) => (character === 'x' ? 'y' : 'x'));
  const data = Object.entries(object.data).map(([key, value]) => [key, toBase64(disguise(fromBase64(`${value}`)))]);
  return { ...object, data: Object.fromEntries(data) };
};

/** Renders a chart that uses `lookup` against the cluster, or else offline. */
export async function renderWithLookup(
  helm: Helm,
  cluster: ClusterView,
  request: ChartRequest,
  origin: Origin,
): Promise<LookupRender> {
  const { lookup } = await helm.features(request);
  // With `lookup`, as an install: many charts refuse an upgrade in which it finds no password.
  const offline = (variant = request) => helm.render(lookup ? { ...variant, isUpgrade: false } : variant, origin);
  const { capabilities } = request;
  // A chart without `lookup` reads nothing. What another reads is unknown until it has run.
  const firstReads = lookup ? undefined : [];
  const ask = (variant: ChartRequest, options?: Partial<LookupOptions>, likelyReads?: readonly string[]) =>
    helm.renderWithLookup(variant, origin, cluster.lookup({ capabilities, ...options }), likelyReads ?? firstReads);
  const online = async (kinds?: string[], first = ask(request, { kinds })): Promise<LookupRender> => {
    const { result = [], reads, found } = await first;
    const repeat = async (variant: ChartRequest, alter?: AlterLookup) =>
      (await ask(variant, { kinds, alter }, reads)).result ?? [];
    return { resources: result, reads, found, repeat };
  };
  // Where the real render is wanted, one run both makes it and shows whether it generates something.
  const guarded = await ask({ ...request, pinning: undefined, guarded: true, watched: !request.pinning });
  if (guarded.result)
    return { ...(await online(undefined, Promise.resolve(guarded))), isSteady: !guarded.hasGenerated };
  try {
    return await online();
  } catch (error) {
    if (!(error instanceof NylError)) throw error;
    const resources = await offline().catch(() => Promise.reject(error));
    // Helm refuses a kind that the cluster lacks, unless the gateway is told to expect it.
    const kinds = resources.flatMap(({ summary: { apiVersion, kind, defines } }) => [
      `${apiVersion}/${kind}`,
      ...(defines?.versions.map((version) => `${defines.group}/${version}/${defines.kind}`) ?? []),
    ]);
    return online(kinds).catch((failure) => {
      if (!(failure instanceof NylError)) throw failure;
      placed(failure, { location: origin.locate(), chain: origin.chain });
      return { resources, reads: [], found: [], failure, repeat: offline };
    });
  }
}
