// nyl learns what a field is made from by rendering it another way, and seeing what moves. All such renders start here.
import type { Compilation, Facts } from '../compile/compilation.js';
import type { ChartRequest } from '../helm/helm.js';
import type { RenderedApplication } from '../model/application.js';
import { type ClusterView, type ReleaseState, releaseId } from '../model/desired.js';
import { unlessRefused } from '../model/errors.js';
import { memo } from '../model/memo.js';
import type { Origin } from '../model/resource.js';
import { ChartRenders, type Probe, requestKey } from './chart-renders.js';

const FIRST_INSTALL: ReleaseState = { isUpgrade: false, revision: 1 };

/** The renders of a compilation's applications, for one state of the cluster or for none. */
export class Probes {
  /** By application, and then by the request. */
  readonly #charts = new Map<string, Map<string, Promise<ChartRenders>>>();
  readonly #probed = new Map<string, Promise<RenderedApplication | undefined>>();
  #isRendered = false;

  constructor(
    readonly compilation: Compilation,
    private readonly base: Facts,
    readonly cluster?: ClusterView,
  ) {}

  /** What gives `probe` for the application `name`. Its dependencies are rendered as they are. */
  facts(name?: string, probe?: Probe): Facts {
    return {
      ...this.base,
      allowsDuplicates: probe?.pinning !== undefined,
      renderChart: (request, origin, application) =>
        this.#renderChart(request, origin, application, application === name ? probe : undefined),
    };
  }

  /** Call it once, before any probe. */
  async real(names: readonly string[]): Promise<RenderedApplication[]> {
    const applications = await this.compilation.render(names, this.facts());
    this.#isRendered = true;
    return applications;
  }

  /** Undefined if the application does not get through that render. */
  render(name: string, probe: Probe): Promise<RenderedApplication | undefined> {
    const render = () =>
      this.compilation.render([name], this.facts(name, probe)).then(([first]) => first, unlessRefused);
    return memo(this.#probed, JSON.stringify([name, probe]), render);
  }

  /** The charts of an application that has been rendered. */
  chartsOf(name: string): Promise<ChartRenders[]> {
    return Promise.all(this.#charts.get(name)?.values() ?? []);
  }

  async #renderChart(request: ChartRequest, origin: Origin, application: string, probe: Probe | undefined) {
    const { compilation, cluster } = this;
    const id = releaseId(request.release);
    const charts = memo(this.#charts, application, () => new Map<string, Promise<ChartRenders>>());
    const key = requestKey(request);
    const open = async () => {
      const known = (await cluster?.releaseState(application, request.release)) ?? FIRST_INSTALL;
      const { stubSecrets: isStubbed, cache = true } = compilation.options;
      const openAs = (mayBeUnchanged: boolean) =>
        ChartRenders.open(compilation.helm, request, origin, { ...known, isStubbed, mayBeUnchanged }, cluster);
      const triesPinned = cache && !isStubbed && cluster?.mayBeUnchanged(application);
      return (triesPinned && (await openAs(true).catch(unlessRefused))) || openAs(false);
    };
    if (charts.has(key) || !this.#isRendered) {
      const resources = await (await memo(charts, key, open)).render(probe);
      // A plan needs every body. Parsing them now, while Helm renders other charts, keeps all cores at work.
      if (cluster && !probe) for (const resource of resources) void resource.body;
      return resources;
    }
    // A request that the real render did not make holds disguised secrets.
    const real = (await this.chartsOf(application)).find((each) => releaseId(each.request.release) === id);
    return real ? real.render(probe, request) : (await open()).render(probe);
  }
}
