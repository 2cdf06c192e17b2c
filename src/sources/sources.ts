import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Chart } from '../model/chart.js';
import { displayPath, NylError } from '../model/errors.js';
import { memo } from '../model/memo.js';
import type { Session } from '../model/session.js';
import { suggestion } from '../model/suggest.js';
import { isUnknown } from '../model/value.js';
import { pathKind } from '../system/files.js';
import { Keyring, type RepositoryAccess } from './access.js';
import { DownloadCache } from './cache.js';
import { Checkouts } from './checkouts.js';
import { LocalCharts, satisfies } from './local-charts.js';
import { Pins } from './pins.js';
import { leavesRepository, locate, namesIn, type Place } from './places.js';
import { describeGit, type GitSource, parseChartRepository, parsePackageReference, secretsIn } from './references.js';
import { RemoteCharts } from './remote-charts.js';

export type { Place, RepositoryAccess };

export interface ChartSpec {
  repository: string;
  chart: string;
  version?: string;
}

export interface PackageSource {
  /** The real path of a folder or of one file. */
  path: string;
  /** Where the references inside the package resolve from. */
  place: Place;
}

/** Turns references into files on disk. Errors have no location: the caller knows where the reference is. */
export interface Resolver {
  package(reference: string, from: Place): Promise<PackageSource>;
  chart(spec: ChartSpec, from: Place): Promise<Chart>;
}

export interface SourcesOptions {
  /** Absolute folders. */
  searchPath: readonly string[];
  repositories: readonly RepositoryAccess[];
  pins?: Pins;
}

export function packageAt(path: string, checkout?: string): PackageSource {
  return { path, place: { dir: pathKind(path) === 'folder' ? path : dirname(path), checkout } };
}

function checkKnown(...parts: string[]): void {
  if (!parts.some(isUnknown)) return;
  throw new NylError('this reference depends on a secret that is stubbed', {
    hint: 'keep only credentials in a secret store, and give them under `repositories`',
  });
}

/** Local paths, the search path, Git, Helm repositories and OCI registries. Each is asked once in a run. */
export class Sources implements Resolver {
  readonly #packages = new Map<string, Promise<PackageSource>>();
  readonly #charts = new Map<string, Promise<Chart>>();
  readonly #fromThisMachine = new Set<string>();
  readonly #checkouts: Checkouts;
  readonly #remote: RemoteCharts;
  readonly #local: LocalCharts;

  constructor(
    readonly session: Session,
    readonly options: SourcesOptions,
  ) {
    const { repositories, pins = new Pins() } = options;
    const keyring = new Keyring(session, repositories);
    const cache = new DownloadCache(session.cacheDir);
    this.#checkouts = new Checkouts(session, keyring, cache, pins);
    this.#remote = new RemoteCharts(session, keyring, cache, pins);
    this.#local = new LocalCharts(cache, this.#remote, this.#checkouts);
  }

  package(reference: string, from: Place): Promise<PackageSource> {
    return memo(this.#packages, `${from.dir}\0${reference}`, () => this.#package(reference, from));
  }

  chart(spec: ChartSpec, from: Place): Promise<Chart> {
    const key = [from.dir, spec.repository, spec.chart, spec.version].join('\0');
    return memo(this.#charts, key, () => this.#chart(spec, from));
  }

  /** Every version that the repository of a pinned chart has now. */
  versions(repository: string, chart: string): Promise<string[]> {
    return this.#remote.versions(repository, chart);
  }

  async #package(reference: string, from: Place): Promise<PackageSource> {
    this.session.redactor.add(secretsIn(reference));
    const parsed = parsePackageReference(reference);
    if (parsed.type === 'name') return packageAt(this.#search(parsed.name, from));
    const start = parsed.type === 'git' ? await this.#checkOut(parsed.source, from) : from;
    const found = packageAt(await this.#checkouts.locate('package', parsed.path, start), start.checkout);
    // A package of one file may read whatever lies beside it.
    if (
      found.place.checkout &&
      found.path !== found.place.dir &&
      /\b(Files|valuesFiles|include|import|extends)\b/.test(readFileSync(found.path, 'utf8'))
    )
      await this.#checkouts.locate('package', '.', found.place);
    return found;
  }

  #search(name: string, from: Place): string {
    if (from.checkout) throw leavesRepository(`the package ${name}, a name in the search path,`);
    const { searchPath } = this.options;
    for (const dir of searchPath) {
      const found = [name, `${name}.yaml`, `${name}.yml`].find((path) => pathKind(join(dir, path)));
      if (found) return locate('package', found, { dir });
    }
    const searched = searchPath.length > 0 ? `(${searchPath.map(displayPath).join(', ')})` : '(which is empty)';
    const known = searchPath.flatMap(namesIn).filter((each) => !each.startsWith('.'));
    throw new NylError(`there is no package "${name}" in the search path ${searched}`, {
      hint:
        (pathKind(join(from.dir, name)) ? `did you mean "./${name}"?` : suggestion(name, known)) ??
        'start a path with ./, or add the folder that holds the package to `searchPath`',
    });
  }

  async #chart({ repository, chart, version = '' }: ChartSpec, from: Place): Promise<Chart> {
    this.session.redactor.add(secretsIn(repository));
    const parsed = parseChartRepository(repository);
    if (parsed.type === 'path') return this.#chartOnDisk(join(parsed.path, chart), version, from);
    if (parsed.type === 'git')
      return this.#chartOnDisk(join('.', chart), version, await this.#checkOut(parsed.source, from));
    checkKnown(parsed.source.url, chart, version);
    return this.#remote.chart(parsed.source, chart, version.trim() || '*');
  }

  async #chartOnDisk(path: string, version: string, from: Place): Promise<Chart> {
    const chart = await this.#local.chart(await this.#checkouts.locate('chart', path, from), from.checkout);
    if (await satisfies(chart.version, version)) return chart;
    throw new NylError(`the chart ${path} has version ${chart.version}, not ${version}`, {
      hint: 'remove `version`: it selects nothing in a folder, and ?ref= on the URL pins a chart from Git',
    });
  }

  async #checkOut(source: GitSource, from: Place): Promise<Place> {
    checkKnown(describeGit(source));
    const isLocal = source.url.startsWith('file:');
    if (isLocal && from.checkout && !this.#fromThisMachine.has(from.checkout)) throw leavesRepository(source.url);
    const root = await this.#checkouts.root(source);
    if (isLocal) this.#fromThisMachine.add(root);
    return { dir: root, checkout: root };
  }
}
