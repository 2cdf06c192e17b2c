import { setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { NylError } from '../model/errors.js';
import { memo, once } from '../model/memo.js';
import { during, type Session } from '../model/session.js';
import type { ChartFile } from '../system/chart-archive.js';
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
    // Helm starts by parsing kubectl's help texts, which it never prints. The Korean ones are by far the fewest.
    LANG: 'ko_KR.UTF-8',
    LC_ALL: undefined,
    LC_MESSAGES: undefined,
  };
}

/** Helm 3 takes its capabilities from the server only under `--validate`, which Helm 4 refuses beside `--dry-run`. */
function onlineFlags(version: string): string[] {
  // Before 3.15, it cannot read the gateway's discovery.
  const validates = Number(/^v3\.(\d+)/.exec(version)?.[1]) >= 15;
  return ['--dry-run=server', '--disable-openapi-validation', ...(validates ? ['--validate'] : [])];
}

/** A folder in which Helm keeps the gateway's list of kinds, which it would otherwise ask for again with each object. */
function makeKubeCache(): string {
  const folder = mkdtempSync(join(tmpdir(), 'nyl-'));
  // A file in place of this folder turns off a second cache, which would keep the first list in place of the later one.
  writeFileSync(join(folder, 'discovery'), '');
  return folder;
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
  #kubeCache: string | undefined;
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
      const run = (path: string) => this.#template(path, request);
      if (!isAltered(request)) return run(chart.path);
      const { alteredFiles, withChart } = await import('./chart-copy.js');
      return withChart(alteredFiles(await this.filesOf(chart.path), request), run);
    });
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
  async start(
    args: readonly string[],
    input?: string | Buffer,
    request: Partial<ChartRequest> = {},
  ): Promise<RunResult> {
    this.#closed.signal.throwIfAborted();
    if (request.lookupKubeconfig) this.#kubeCache ??= makeKubeCache();
    const options = { input, env: environment(request, this.#kubeCache), signal: this.#closed.signal };
    return runProgram(this.session, this.program(), args, options);
  }

  /** Running and queued work rejects. */
  close(): void {
    this.#closed.abort(new NylError('the render was cancelled'));
    if (this.#kubeCache) rmSync(this.#kubeCache, { recursive: true, force: true, maxRetries: 3 });
  }

  async #template(path: string, request: ChartRequest): Promise<string> {
    const { release, values, lookupKubeconfig } = request;
    const flags = [...flagsOf(request), '--values=-', ...(lookupKubeconfig ? onlineFlags(await this.#version()) : [])];
    const run = (...more: string[]) =>
      this.start(['template', ...flags, ...more, '--', release.name, path], valuesText(values), request);

    const checked = await run();
    if (checked.exitCode === 0) return checked.stdout + skippedHookDocuments(checked.stderr);
    const fault = apartFromStubs(checked.stderr, values);
    if (fault !== undefined) throw await helmFailure(fault, request, this.session.redactor);
    const unchecked = await run('--skip-schema-validation');
    if (unchecked.exitCode === 0) return unchecked.stdout + skippedHookDocuments(unchecked.stderr);
    throw await helmFailure(unchecked.stderr, request, this.session.redactor);
  }
}
