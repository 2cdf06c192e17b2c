import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { availableParallelism, devNull } from 'node:os';
import { join } from 'node:path';
import { NylError } from '../model/errors.js';
import { memo, once } from '../model/memo.js';
import { during, type Session } from '../model/session.js';
import type { ChartFile } from '../system/chart-archive.js';
import { withTemporaryFolder } from '../system/files.js';
import { helmProgram, type RunResult, runProgram } from '../system/programs.js';
import { chartWeight } from './chart-on-disk.js';
import { apartFromStubs, helmFailure } from './failure.js';
import { timeZoneOf } from './pinned/constants.js';
import { HeaviestFirst } from './queue.js';
import { type ChartRequest, flagsOf, isAltered, valuesText } from './request.js';
import { skippedHookDocuments } from './skipped-hooks.js';

/** Keeps the user's Helm settings and cluster out of a render. */
function environment({ lookupKubeconfig = devNull, pinning }: Partial<ChartRequest>, kubeCache = devNull) {
  const settings = Object.keys(process.env).filter((name) => /^HELM_(KUBE|DEBUG$|NAMESPACE$)/.test(name));
  return {
    ...Object.fromEntries(settings.map((name) => [name, undefined])),
    ...(pinning && { TZ: timeZoneOf(pinning) }),
    KUBECONFIG: lookupKubeconfig,
    KUBECACHEDIR: kubeCache,
    HELM_DRIVER: 'secret',
    // A render is short: collecting garbage only near a limit saves a fifth of its time.
    GOGC: 'off',
    GOMEMLIMIT: '256MiB',
    // Nobody reads the samples that Go takes for a memory profile.
    GODEBUG: [process.env.GODEBUG ?? [], 'memprofilerate=0'].flat().join(),
    // Helm starts by parsing kubectl's help texts, which it never prints. The Korean ones are by far the fewest.
    LANG: 'ko_KR.UTF-8',
    LC_ALL: undefined,
    LC_MESSAGES: undefined,
  };
}

/** Before 3.15, Helm cannot read the gateway's discovery. */
const readsDiscovery = (version: string) => !(Number(/^v3\.(\d+)/.exec(version)?.[1]) < 15);

/** Helm 3 takes its capabilities from the server only under `--validate`, which Helm 4 refuses beside `--dry-run`. */
function onlineFlags(version: string): string[] {
  const validates = version.startsWith('v3.') && readsDiscovery(version);
  return ['--dry-run=server', '--disable-openapi-validation', ...(validates ? ['--validate'] : [])];
}

/** A folder in which Helm keeps the gateway's list of kinds, which it would otherwise ask for again with each object. */
function withKubeCache<T>(run: (folder: string) => Promise<T>): Promise<T> {
  return withTemporaryFolder((folder) => {
    // Helm has a second cache, in the folder `discovery`. It would go on using the list that was meant only for
    // `.Capabilities`, so a file takes its name.
    writeFileSync(join(folder, 'discovery'), '');
    return run(folder);
  });
}

/** Gives what `ask` gave for this Helm in an earlier run, or else calls it. */
export type RememberVersion = (ask: () => Promise<string>) => Promise<string>;

/** Starts the Helm processes of one run, one for each core at a time. */
export class Runner {
  readonly program = once(helmProgram);
  readonly #queue = new HeaviestFirst(availableParallelism());
  readonly #closed = new AbortController();
  readonly #weights = new Map<string, number>();
  readonly #files = new Map<string, ChartFile[]>();
  /** By chart, the values that its schemas have accepted. */
  readonly #accepted = new Map<string, Set<string>>();
  readonly #version: () => Promise<string>;

  constructor(
    readonly session: Session,
    remember: RememberVersion,
  ) {
    setMaxListeners(0, this.#closed.signal);
    this.#version = once(() => remember(async () => (await this.start(['version', '--short'])).stdout));
  }

  /** What `helm template` prints for `request`. */
  template(request: ChartRequest): Promise<string> {
    const { name, chart } = request.release;
    const weight = () => memo(this.#weights, chart.path, () => chartWeight(chart.path));
    return this.inTurn(weight, `rendering ${name}`, async () => {
      if (!isAltered(request)) return this.#template(chart.path, request);
      const { alteredFiles, withChart, withoutSchemas } = await import('./chart-copy.js');
      // In an install, Helm asks the gateway whether each object exists. It skips that in an upgrade, so it is told of
      // one, while the chart still sees an install.
      const showsInstall = request.lookupKubeconfig !== undefined && !request.isUpgrade;
      const originals = await this.filesOf(chart.path);
      // Checking the same values again would take up to a fifth of a probe's time.
      const isChecked = this.#accepted.get(chart.path)?.has(valuesText(request.values));
      const files = alteredFiles(isChecked ? withoutSchemas(originals) : originals, request, showsInstall);
      return withChart(files, (path) => this.#template(path, showsInstall ? { ...request, isUpgrade: true } : request));
    });
  }

  /** True if this Helm takes `.Capabilities.APIVersions` from the server that it is given. */
  async takesApisFromServer(): Promise<boolean> {
    return readsDiscovery(await this.#version());
  }

  /** Every file of a chart. Its features and each of its copies need them. */
  async filesOf(chart: string): Promise<ChartFile[]> {
    const { unpackedFiles } = await import('./unpack.js');
    return memo(this.#files, chart, () => unpackedFiles(chart));
  }

  /** Runs `work` when a core is free. */
  inTurn<T>(weight: () => number, label: string, work: () => Promise<T>): Promise<T> {
    return this.#queue.run(weight, () => {
      this.#closed.signal.throwIfAborted();
      return during(this.session, label, work);
    });
  }

  /** Starts Helm at once. */
  start(args: readonly string[], input?: string | Buffer, request: Partial<ChartRequest> = {}): Promise<RunResult> {
    const { signal } = this.#closed;
    const run = (kubeCache?: string) =>
      runProgram(this.session, this.program(), args, { input, env: environment(request, kubeCache), signal });
    return request.lookupKubeconfig ? withKubeCache(run) : run();
  }

  /** Running and queued work rejects. */
  close(): void {
    this.#closed.abort(new NylError('the render was cancelled'));
  }

  async #template(path: string, request: ChartRequest): Promise<string> {
    const { release, values, lookupKubeconfig } = request;
    const flags = [...flagsOf(request), '--values=-', ...(lookupKubeconfig ? onlineFlags(await this.#version()) : [])];
    const run = (...more: string[]) =>
      this.start(['template', ...flags, ...more, '--', release.name, path], valuesText(values), request);

    const checked = await run();
    if (checked.exitCode === 0) {
      if (!request.onlyFile) memo(this.#accepted, release.chart.path, () => new Set()).add(valuesText(values));
      return checked.stdout + skippedHookDocuments(checked.stderr);
    }
    const fault = apartFromStubs(checked.stderr, values);
    if (fault !== undefined) throw await helmFailure(fault, request, this.session.redactor);
    const unchecked = await run('--skip-schema-validation');
    if (unchecked.exitCode === 0) return unchecked.stdout + skippedHookDocuments(unchecked.stderr);
    throw await helmFailure(unchecked.stderr, request, this.session.redactor);
  }
}
