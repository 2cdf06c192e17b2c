// Turns rendered applications into the desired state: plain data, with secret and generated fields marked.
import { unpackedFiles } from '../helm/unpack.js';
import { allObjects, type RenderedApplication } from '../model/application.js';
import { toApplied } from '../model/applied.js';
import { type DesiredApplication, type DesiredObject, type DesiredRelease, releaseId } from '../model/desired.js';
import { bodyDigest, digestOf, sha256 } from '../model/digest.js';
import { holesOf } from '../model/generated.js';
import type { JsonObject, Path } from '../model/json.js';
import { groupsByKey, once } from '../model/memo.js';
import type { Resource } from '../model/resource.js';
import { withValue } from '../model/tree.js';
import { type ChartRenders, FIRST, type Probe, SECOND } from './chart-renders.js';
import { counterparts } from './compare.js';
import { originalsIn, withCopiedSecrets } from './copied-secrets.js';
import { type Bodies, generatedFields } from './generated-fields.js';
import { withFieldsOfInstall, withGenerated, withLookedUpSecrets, withSecrets } from './marks.js';
import type { Probes } from './probes.js';
import { withOtherSecrets } from './secret-fields.js';

export function toDesired({ group, kind, namespace, name, origin, summary, body }: Resource): DesiredObject {
  const marks = { masked: [], generated: [], fields: [], secretPaths: [] };
  return { id: { group, kind, namespace, name }, body: toApplied(body), origin, events: summary.hooks, ...marks };
}

function byRelease(application: RenderedApplication): Map<string, Resource[]> {
  return groupsByKey(allObjects([application]), ({ origin }) => releaseId(origin.release));
}

/** One release of an application, in all its renders. */
class ReleaseAnalysis {
  readonly objects: DesiredObject[];
  /** A render that has an object unchanged shares its body, so that it is parsed once. */
  readonly #byText = once(() => new Map(this.resources.map(({ yaml }, at) => [yaml, this.objects[at]?.body])));

  constructor(
    private readonly probes: Probes,
    private readonly application: string,
    readonly id: string,
    private readonly resources: readonly Resource[],
    private readonly charts: readonly ChartRenders[],
  ) {
    this.objects = resources.map(toDesired);
  }

  #bodyOf(resource: Resource): JsonObject {
    return this.#byText().get(resource.yaml) ?? toApplied(resource.body);
  }

  #resourcesIn(render: RenderedApplication): Resource[] {
    // The name of a release can itself be made from a secret.
    return byRelease(render).get(this.id) ?? allObjects([render]);
  }

  bodiesIn(render: RenderedApplication): Bodies {
    return counterparts(this.resources, this.#resourcesIn(render)).map((other) => other && this.#bodyOf(other));
  }

  async bodies(probe: Probe): Promise<Bodies | undefined> {
    const render = await this.probes.render(this.application, probe);
    return render && this.bodiesIn(render);
  }

  readonly #fingerprint = once(() => {
    const files = this.charts.flatMap(({ request }) => unpackedFiles(request.release.chart.path));
    return digestOf([this.#valuesDigest, files.map(({ path, content }) => [path, sha256(content)])]);
  });

  get #valuesDigest(): string | undefined {
    return this.charts[0]?.valuesDigest();
  }

  /** The objects with their generated fields, in the real render or in the one that is like a first install. */
  async #generated(lookups?: 'as new') {
    const { objects, charts, probes } = this;
    const real = objects.map(({ body }) => body);
    const [first = real, second = real] = await Promise.all(
      [FIRST, SECOND].map((probe) => this.bodies({ ...probe, lookups })),
    );
    const countCalls = async () => {
      const { countRandomCalls } = await import('../helm/chart-copy.js');
      return Math.max(...charts.map(({ request }) => countRandomCalls(request.release.chart.path)));
    };
    const fields = await generatedFields({
      real: lookups ? first.map((body) => body ?? {}) : real,
      first,
      second,
      isPinned: charts.every(({ nature }) => nature !== 'unpinnable'),
      pinned: (pinning) => this.bodies({ pinning, lookups }),
      fingerprint: this.#fingerprint,
      countCalls: probes.cluster && !lookups ? countCalls : undefined,
    });
    return { first, fields };
  }

  /** The same on every render of the same source, whatever the chart generates or finds of its own in the cluster. */
  async #digest(objects: readonly DesiredObject[], first: Bodies, pathsOfInstall?: readonly Path[][]): Promise<string> {
    const blanked = (position: number, paths: readonly Path[]) =>
      paths.reduce<JsonObject>((body, path) => withValue(body, path, null), first[position] ?? {});
    const runs = (events: readonly string[], event: RegExp) => events.some((each) => event.test(each));
    // A rollback runs the hooks that a revision has stored, so a change to one must make a revision.
    const isApplied = (events: readonly string[]) =>
      events.length === 0 || runs(events, /-(install|upgrade|rollback)$/);
    const hasUnexplained = objects.some(({ fields }) => fields.some(({ isUnexplained }) => isUnexplained));
    const asNew = pathsOfInstall && (await this.probes.render(this.application, { ...FIRST, lookups: 'as new' }));
    if (!asNew || hasUnexplained) {
      const bodies = objects.flatMap(({ events, fields }, position) => {
        const unexplained = fields.filter(({ isUnexplained }) => isUnexplained).map(({ path }) => path);
        return isApplied(events) ? [blanked(position, [...unexplained, ...(pathsOfInstall?.[position] ?? [])])] : [];
      });
      return digestOf([bodies.map(bodyDigest), hasUnexplained ? [this.#fingerprint()] : []]);
    }
    const installed = this.#resourcesIn(asNew).filter(({ summary }) => isApplied(summary.hooks));
    // A first install may lack the hooks of an upgrade.
    const upgradeHooks = objects.flatMap(({ events }, position) =>
      this.charts[0]?.request.isUpgrade && runs(events, /-upgrade$/)
        ? [blanked(position, pathsOfInstall[position] ?? [])]
        : [],
    );
    return digestOf([installed.map((resource) => bodyDigest(this.#bodyOf(resource))), upgradeHooks.map(bodyDigest)]);
  }

  /** The render shows the patches. A chart may fail when `lookup` finds nothing, and then its inputs must do. */
  async #inputsDigest(): Promise<string> {
    const render = await this.probes.render(this.application, { ...FIRST, lookups: 'empty' });
    const bodies = render && this.#resourcesIn(render).map((resource) => bodyDigest(this.#bodyOf(resource)));
    return digestOf([this.#fingerprint(), bodies ?? []]);
  }

  async analyze(otherSecrets: Promise<RenderedApplication | null> | undefined): Promise<DesiredRelease> {
    const { id, charts } = this;
    const varies = charts.some(({ nature }) => nature !== 'steady');
    const [own, ofInstall, disguised, other] = await Promise.all([
      varies ? this.#generated() : undefined,
      charts.some(({ differsAsNew }) => differsAsNew) ? this.#generated('as new') : undefined,
      charts.some(({ readsSecret }) => readsSecret)
        ? this.bodies({ ...FIRST, lookups: 'disguised' }).then((b) => b ?? [])
        : undefined,
      otherSecrets,
    ]);
    const first = own?.first ?? this.objects.map(({ body }) => body);
    const withOthers = other && this.bodiesIn(other);
    const pathsOfInstall: Path[][] = [];
    const originals = originalsIn(charts.flatMap(({ lookup }) => lookup?.found ?? []));
    const objects = this.objects.map((plain, at) => {
      const pinned = first[at] ?? plain.body;
      let object = withGenerated(plain, own?.fields[at] ?? []);
      if (ofInstall)
        [object, pathsOfInstall[at]] = withFieldsOfInstall(object, ofInstall.first[at], ofInstall.fields[at]);
      if (disguised) object = withLookedUpSecrets(object, pinned, disguised[at]);
      if (disguised) object = withCopiedSecrets(object, originals, disguised[at]);
      return withOthers
        ? withSecrets(object, pinned, withOthers[at], this.probes.compilation.session.redactor)
        : object;
    });
    const [chart] = charts;
    const holes = objects.flatMap(({ fields }) => fields.flatMap(({ parts }) => holesOf(parts)));
    const randomHoles = holes.filter(({ kind, isMarker }) => kind === 'random' && !isMarker);
    return {
      id,
      objects,
      digest: await this.#digest(objects, first, ofInstall && pathsOfInstall),
      valuesDigest: this.#valuesDigest,
      inputs: charts.some(({ findsOthers }) => findsOthers) ? await this.#inputsDigest() : undefined,
      isUpgrade: chart?.state.isUpgrade ?? false,
      revision: chart?.state.revision ?? 1,
      fingerprint: randomHoles.length > 1 ? this.#fingerprint() : undefined,
      readsRevision: charts.some(({ features }) => features.revision),
      givenValues: chart?.givenValues,
      notes: charts.flatMap(({ notes }) => notes),
    };
  }
}

/** Go gives the keys of a map in any order, which shows as a field that no constant accounts for. */
const mayBeOutOfOrder = ({ objects }: DesiredRelease) =>
  objects.some(({ fields }) => fields.some(({ isUnexplained, isOpaque }) => isUnexplained || isOpaque));

/** `rendered` must come from `probes.real`. */
export async function analyzeApplication(
  probes: Probes,
  rendered: RenderedApplication,
  { findsSecrets = true } = {},
): Promise<DesiredApplication> {
  const { resources, hooks, releases: _, sharedNamespace, ...settings } = rendered;
  const { name } = settings;
  const charts = await probes.chartsOf(name);
  const other = findsSecrets ? withOtherSecrets(probes.compilation, rendered, probes.facts(name, FIRST)) : undefined;
  const analyzeAll = async (real: RenderedApplication) => {
    const releases = Array.from(byRelease(real), ([id, own]) => {
      const itsCharts = charts.filter(({ request }) => releaseId(request.release) === id);
      return new ReleaseAnalysis(probes, name, id, own, itsCharts).analyze(other);
    });
    return (await Promise.all([Promise.all(releases), other]))[0];
  };
  const releases = await analyzeAll(rendered);
  const sorted = releases.some(mayBeOutOfOrder) ? await probes.render(name, { sortsKeys: true }) : undefined;
  return {
    settings,
    releases: sorted ? await analyzeAll(sorted) : releases,
    sharedNamespace: sharedNamespace && toDesired(sharedNamespace),
    isPinned: charts.some(({ request }) => request.pinning),
    usesLookup: charts.some(({ lookup, features }) => lookup && (features.lookup || features.testedApis.length > 0)),
    lookupFailure: charts.find(({ lookup }) => lookup?.failure)?.lookup?.failure,
  };
}
