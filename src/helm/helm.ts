import type { Chart, ChartFeatures, ChartLookup, Lookups } from '../model/chart.js';
import { NylError, unlessRefused } from '../model/errors.js';
import { memo, once } from '../model/memo.js';
import { type Origin, Resource } from '../model/resource.js';
import type { Session } from '../model/session.js';
import { Collector } from './batch/collector.js';
import type { RenderCache, StoredObject } from './cache/render-cache.js';
import { isAboutKubeVersion, notePrinted } from './failure.js';
import { featuresOfChart, withFeaturesOfValues } from './features.js';
import { likelyKindsIn } from './likely-kinds.js';
import { type ChartObject, releaseObjects } from './output.js';
import { type ChartRequest, inputsOf, isAltered, valuesText } from './request.js';
import { Runner } from './run.js';
import { hasFixedName } from './test-names.js';
import type { ValueKeys } from './value-keys.js';

export type { ChartRequest };

/** What a command is going to do with its renders. */
export interface HelmUse {
  /** Whether it is likely to ask for a render again. That makes a proof worth its cost even without the cache. */
  repeats?(): boolean;
  /** It writes nothing to a cluster, so many releases of one chart may share a Helm process. */
  batches?: boolean;
}

interface Render<T = StoredObject> {
  objects: T[];
  /** True if it is proven that no random or clock function ran. Undefined if nobody has looked. */
  isRepeatable?: boolean;
}

const repeatable = ({ objects }: Render<ChartObject>) => ({ objects, isRepeatable: true });

const asResult = (error: unknown) => (error instanceof NylError ? error : Promise.reject(error));

const keyOf = (request: ChartRequest) => JSON.stringify([request.release.chart.path, inputsOf(request)]);

/** Renders the charts of one run. It reads each chart once, so make a new one when files may have changed. */
export class Helm {
  readonly #session: Session;
  readonly #options: HelmUse & { cache: boolean };
  readonly #runner: Runner;
  readonly #collector: Collector | undefined;
  readonly #derived = new Map<string, Promise<unknown>>();
  readonly #renders = new Map<string, Promise<Render>>();
  readonly #guarded = new Map<string, Promise<StoredObject[] | undefined>>();
  #cache: RenderCache | undefined;
  readonly #openCache = once(async () => {
    const { RenderCache } = await import('./cache/render-cache.js');
    this.#cache = new RenderCache(this.#session, this.#runner.program);
    return this.#cache;
  });

  readonly #keepsVersionSuffix = once(() =>
    this.#aboutHelm('keeps suffix', async () => (await import('./version-suffix.js')).keepsVersionSuffix(this.#runner)),
  );

  constructor(session: Session, options: HelmUse & { cache: boolean }) {
    this.#session = session;
    this.#options = options;
    this.#runner = new Runner(session, (ask) => this.#aboutHelm('version', ask));
    this.#collector = options.batches ? new Collector(this.#runner) : undefined;
  }

  /** Every object and hook of the release but its tests, with namespaces as the chart printed them. */
  async render(request: ChartRequest, origin: Origin): Promise<Resource[]> {
    const { objects } = await (request.lookupKubeconfig ? this.#run(request, origin) : this.#shared(request, origin));
    return this.#resources(objects, request, origin);
  }

  /** The same, if no random or clock function runs. Otherwise, and if the chart fails, it is undefined. */
  async renderIfSteady(request: ChartRequest, origin: Origin): Promise<Resource[] | undefined> {
    if (await this.#isSteady(request)) return this.render(request, origin);
    const objects = await memo(this.#guarded, keyOf(request), async () => {
      const slot = await this.#withCache((cache) => cache.slotFor(request));
      const entry = slot?.read();
      if (entry && (this.#collector || !entry.isBatched)) return entry.objects;
      const guarded = await this.#run({ ...request, guarded: true }, origin).then(repeatable, unlessRefused);
      slot?.write(guarded?.objects);
      return guarded?.objects;
    });
    return objects && this.#resources(objects, request, origin);
  }

  /**
   * A render whose `lookup` reads a cluster. A cached one is used only if its reads get the same answers again. Only a
   * `guarded` request gives undefined, where `renderIfSteady` would. If it is `watched`, it may give the real render instead.
   * `likelyReads` are those that it will probably make.
   */
  async renderWithLookup(
    request: ChartRequest,
    origin: Origin,
    cluster: ChartLookup,
    likelyReads?: readonly string[],
  ): Promise<Lookups<Resource[] | undefined>> {
    const isRepeatable = request.guarded || (await this.#isSteady(request));
    const slots = isRepeatable ? await this.#withCache((cache) => cache.lookupSlotsFor(request)) : undefined;
    const toResources = async (objects: StoredObject[] | undefined, lookupKubeconfig: string) =>
      objects && this.#resources(objects, { ...request, lookupKubeconfig }, origin);
    for (const reads of slots?.readSets ?? []) {
      const repeated = await cluster.repeat(reads);
      const known = slots?.read(repeated.answers);
      if (known) return { ...repeated, result: await toResources(known.objects, repeated.result) };
    }
    const expected = likelyReads && (await cluster.repeat(likelyReads));
    const direct = expected?.absent && (await this.#withoutServer(request, origin, expected.absent));
    if (direct) {
      slots?.write(expected, direct.objects);
      return { ...expected, result: await toResources(direct.objects, expected.result) };
    }
    const run = async (lookupKubeconfig: string) => {
      const render = await this.#run({ ...request, lookupKubeconfig }, origin).catch(asResult);
      if (render instanceof NylError) return { refusal: render };
      return { objects: render.objects, resources: await toResources(render.objects, lookupKubeconfig) };
    };
    const quick = await cluster.serve(run, await this.#likelyKinds(request));
    const fresh = quick.result.refusal && quick.hasLeftOutKinds ? await cluster.serve(run) : quick;
    const { refusal, objects, resources } = fresh.result;
    if (!request.anyKubeVersion && (await this.#isOnlyAboutSuffix(refusal, request, origin)))
      return this.renderWithLookup({ ...request, anyKubeVersion: true }, origin, cluster);
    if (refusal && !request.guarded) throw refusal;
    slots?.write(fresh, fresh.hasGenerated ? undefined : objects);
    return { ...fresh, result: resources };
  }

  /** Helm is much quicker without a server, so a copy of the chart answers for it. Undefined if that does not suffice. */
  async #withoutServer(request: ChartRequest, origin: Origin, absent: string[][]) {
    if (!(request.pinning || request.guarded) || (await this.#needsServerForVersion(request))) return undefined;
    if (!(await this.#runner.takesApisFromServer())) return undefined;
    const serverAnswers = { absent, apiVersions: request.capabilities.apiVersions };
    return this.#run({ ...request, watched: false, serverAnswers }, origin).catch(unlessRefused);
  }

  /** With a server, Helm takes `1.34.1-eks-abc` for a pre-release, which `>=1.20.0` excludes. Without one, it does not. */
  async #isOnlyAboutSuffix(refusal: NylError | undefined, request: ChartRequest, origin: Origin): Promise<boolean> {
    if (!isAboutKubeVersion(refusal)) return false;
    return !isAboutKubeVersion(await this.#run(request, origin).catch(asResult));
  }

  async #likelyKinds({ release, values }: ChartRequest): Promise<string[]> {
    const { path } = release.chart;
    const find = async () =>
      likelyKindsIn((await this.#runner.filesOf(path)).map(({ content }) => content.toString('latin1')));
    return [...(await this.remember('likely kinds', path, find)), ...likelyKindsIn([valuesText(values)])];
  }

  async #resources(objects: readonly StoredObject[], request: ChartRequest, origin: Origin): Promise<Resource[]> {
    await notePrinted(objects, request, this.#session.redactor);
    return objects.map(({ summary, chartFile, ...text }) => Resource.fromText(text, summary, { ...origin, chartFile }));
  }

  /** What the chart and its values mention. */
  async features({ release, values }: ChartRequest): Promise<ChartFeatures> {
    const { path } = release.chart;
    const find = async () => featuresOfChart(await this.#runner.filesOf(path));
    return withFeaturesOfValues(await this.remember('features', path, find), values);
  }

  /** True if the chart could come out otherwise when Helm has no server to ask. That is slower, so it is avoided. */
  async needsServer(request: ChartRequest): Promise<boolean> {
    const { lookup, testedApis } = await this.features(request);
    // Without a server, Helm affirms every built-in API.
    if (lookup || testedApis.some((api) => !request.capabilities.apiVersions.includes(api))) return true;
    return this.#needsServerForVersion(request);
  }

  async #needsServerForVersion(request: ChartRequest): Promise<boolean> {
    const { kubeVersion, wholeKubeVersion } = await this.features(request);
    if (!kubeVersion || !/[-+]/.test(request.capabilities.kubeVersion)) return false;
    // Even a Helm that keeps a suffix such as `-eks-abc` in the fields leaves it out where the whole is printed.
    return wholeKubeVersion || !(await this.#keepsVersionSuffix());
  }

  /** The values that a chart knows. */
  valueKeys({ path }: Chart): Promise<ValueKeys> {
    const find = async () => (await import('./value-keys.js')).valueKeysOf(await this.#runner.filesOf(path));
    return this.remember('value keys', path, find);
  }

  /** What `find` gives for the chart at a path, or for a request. It is kept for the run, and in the render cache. */
  remember<T>(what: string, subject: string | ChartRequest, find: () => Promise<T>): Promise<T> {
    const load = async () => (await this.#withCache((cache) => cache.derived(what, subject, find))) ?? find();
    const key = `${what} ${typeof subject === 'string' ? subject : keyOf(subject)}`;
    return memo(this.#derived, key, load) as Promise<T>;
  }

  get usesCache(): boolean {
    return this.#options.cache;
  }

  /** Ends the run. Running and queued renders reject. */
  close(): void {
    this.#runner.close();
    this.#cache?.close();
  }

  /** Equal requests share one render, unless it generates something. */
  #shared(request: ChartRequest, origin: Origin): Promise<Render> {
    const key = keyOf(request);
    const first = () => this.#cached(request, origin);
    const again = async (earlier: Render): Promise<Render> => {
      if (earlier.isRepeatable) return earlier;
      if (earlier.isRepeatable === false) return { ...(await this.#run(request, origin)), isRepeatable: false };
      return (await this.#isSteady(request)) ? { ...earlier, isRepeatable: true } : this.#prove(request, origin);
    };
    // An error is not shared, since each caller adds its own place to it.
    const render = this.#renders.get(key)?.then(again, first) ?? first();
    this.#renders.set(key, render);
    return render;
  }

  async #cached(request: ChartRequest, origin: Origin): Promise<Render> {
    const slot = await this.#withCache((cache) => cache.slotFor(request));
    const entry = slot?.read();
    if (entry?.objects && (this.#collector || !entry.isBatched)) {
      this.#session.reporter.debug(`took ${request.release.name} from the render cache`);
      return { objects: entry.objects, isRepeatable: true };
    }
    if (entry && !entry.objects) return { ...(await this.#run(request, origin)), isRepeatable: false };
    const batched = await this.#batched(request, origin);
    const wantsProof = slot || this.#options.repeats?.();
    const render = batched ?? (await (wantsProof ? this.#prove(request, origin) : this.#run(request, origin)));
    if (render.isRepeatable === undefined) return render;
    const objects = render.isRepeatable ? render.objects : undefined;
    const stored = slot && (await this.#withCache(async () => slot.write(objects, Boolean(batched))));
    return { ...render, objects: stored ?? render.objects };
  }

  async #batched(request: ChartRequest, origin: Origin): Promise<Render<ChartObject> | undefined> {
    const yaml = isAltered(request) ? undefined : await this.#collector?.render(request);
    return yaml === undefined ? undefined : this.#split(yaml, request, origin).then(repeatable, unlessRefused);
  }

  /** True if the request has no way to call a random or clock function. */
  async #isSteady(request: ChartRequest): Promise<boolean> {
    if (request.pinning) return true;
    const { random, clock, tpl } = await this.features(request);
    return !(random || clock || tpl);
  }

  /** Renders a copy of the chart in which random and clock functions fail. If it does fail, the chart itself answers. */
  async #prove(request: ChartRequest, origin: Origin): Promise<Render<ChartObject>> {
    if (await this.#isSteady(request)) return repeatable(await this.#run(request, origin));
    try {
      return repeatable(await this.#run({ ...request, guarded: true }, origin));
    } catch (error) {
      // If the copy could not even be made, as on a read-only disk, nothing is known.
      return { ...(await this.#run(request, origin)), isRepeatable: error instanceof NylError ? false : undefined };
    }
  }

  async #run(request: ChartRequest, origin: Origin): Promise<Render<ChartObject>> {
    return this.#split(await this.#runner.template(request), request, origin);
  }

  async #split(yaml: string, request: ChartRequest, origin: Origin): Promise<Render<ChartObject>> {
    try {
      const objects = releaseObjects(yaml, origin);
      if (objects.some(hasFixedName)) throw new NylError('an object that is no test has a random name');
      return { objects };
    } catch (error) {
      await notePrinted([{ yaml }], request, this.#session.redactor);
      throw error;
    }
  }

  async #aboutHelm<T>(what: string, ask: () => Promise<T>): Promise<T> {
    return (await this.#withCache((cache) => cache.aboutHelm(what, ask))) ?? ask();
  }

  /** The cache only saves time: whatever goes wrong in it, the render goes on without. */
  async #withCache<T>(use: (cache: RenderCache) => Promise<T>): Promise<T | undefined> {
    try {
      return this.#options.cache ? await use(await this.#openCache()) : undefined;
    } catch (error) {
      this.#session.reporter.debug(`the render cache is not used: ${(error as Error).message}`);
      return undefined;
    }
  }
}
