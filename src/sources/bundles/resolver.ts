import type { Chart } from '../../model/chart.js';
import { displayPath, NylError } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import type { Session } from '../../model/session.js';
import { isInside, pathKind } from '../../system/files.js';
import { type ChartSpec, type PackageSource, type Place, packageAt, type Resolver } from '../sources.js';
import type { Bundle } from './bundle.js';

/** Any file that is not named like YAML is taken for a bundle. */
export function isBundleName(path: string): boolean {
  return !/\.(ya?ml|json|j2)$/i.test(path);
}

/** The bundles of one run: the one given as PATH, and those that `package:` references name. */
export class Bundles {
  readonly #opening = new Map<string, Promise<Bundle>>();
  readonly #opened: Bundle[] = [];

  constructor(readonly session: Session) {}

  /** Undefined if `path` is a folder or a YAML file. */
  open(path: string, sha256?: string): Promise<Bundle> | undefined {
    if (!isBundleName(path) || pathKind(path) !== 'file') return undefined;
    return memo(this.#opening, path, async () => {
      const bundle = await (await import('./bundle.js')).Bundle.open(this.session, path, sha256);
      this.#opened.push(bundle);
      return bundle;
    });
  }

  /** A reference inside a bundle is answered by that bundle, and any other by `sources`. */
  resolver(sources: Resolver, environment: string | undefined): Resolver {
    const holding = ({ dir }: Place) => this.#opened.find((bundle) => isInside(bundle.dir, dir));
    return {
      package: async (reference, from) =>
        holding(from)?.package(reference, from, environment) ?? this.#enter(await sources.package(reference, from)),
      chart: async (spec: ChartSpec, from): Promise<Chart> =>
        holding(from)?.chart(spec, from) ?? sources.chart(spec, from),
    };
  }

  async #enter(found: PackageSource): Promise<PackageSource> {
    const bundle = found.path === found.place.dir ? undefined : await this.open(found.path);
    if (!bundle) return found;
    if (bundle.entryPoint.kind === 'package') return packageAt(bundle.entryPoint.path, bundle.dir);
    throw new NylError(`${displayPath(found.path)} is the bundle of a deployment, not of a package`, {
      hint: 'give it to a command as PATH, or bundle the folder of the package alone',
    });
  }
}
