import type { Chart } from '../model/chart.js';
import { sortedByKey } from '../model/text.js';
import type { CompileHooks } from '../project/project.js';
import { chartKey, keyText, packageKey, type ReferenceKey } from '../sources/bundles/format.js';
import { secretsIn } from '../sources/references.js';
import type { PackageSource, Resolver } from '../sources/sources.js';

/** `key.from` is still a real path on this machine. */
export type Resolution = { key: ReferenceKey & { from: string } } & ({ package: PackageSource } | { chart: Chart });

/** Notes what each reference of a rendering resolved to. That is what a bundle must answer later. */
export class Recorder {
  /** The files that settings name, by the path as written. */
  readonly named = new Map<string, string>();
  /** The credentials that references hold. */
  readonly secrets = new Set<string>();
  readonly #resolutions = new Map<string, Resolution>();

  /** @param byEnvironment False for a package, whose users have environments of their own. */
  constructor(readonly byEnvironment: boolean) {}

  /** Sorted, since rendering runs in no fixed order. */
  get resolutions(): Resolution[] {
    return sortedByKey(this.#resolutions).map(([, resolution]) => resolution);
  }

  get packages(): PackageSource[] {
    const all = this.resolutions.flatMap((resolution) => ('package' in resolution ? resolution.package : []));
    return [...new Map(all.map((source) => [source.path, source])).values()];
  }

  readonly hooks: CompileHooks = {
    watch: (resolver, environment) => this.#watch(resolver, environment),
    onPath: (path, file) => this.named.set(path, file),
  };

  #watch(resolver: Resolver, environment: string | undefined): Resolver {
    return {
      package: async (reference, from) => {
        const source = await resolver.package(reference, from);
        const key = packageKey(reference, from.dir, this.byEnvironment ? environment : undefined);
        this.#add(reference, { key: { ...key, from: from.dir }, package: source });
        return source;
      },
      chart: async (spec, from) => {
        const chart = await resolver.chart(spec, from);
        this.#add(spec.repository, { key: { ...chartKey(spec, from.dir), from: from.dir }, chart });
        return chart;
      },
    };
  }

  forget(packagePath: string): void {
    for (const [key, resolution] of this.#resolutions) {
      if ('package' in resolution && resolution.package.path === packagePath) this.#resolutions.delete(key);
    }
  }

  #add(written: string, resolution: Resolution): void {
    for (const secret of secretsIn(written)) this.secrets.add(secret);
    this.#resolutions.set(keyText(resolution.key), resolution);
  }
}
