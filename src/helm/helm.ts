import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import type { Chart, ChartTraits } from '../model/chart.js';
import { NylError } from '../model/errors.js';
import { memo, once } from '../model/memo.js';
import { type Origin, Resource } from '../model/resource.js';
import { during, type Session } from '../model/session.js';
import { helmProgram } from '../system/programs.js';
import { chartWeight } from './chart-files.js';
import { splitOutput } from './output.js';
import { HeaviestFirst } from './queue.js';
import type { ChartRequest } from './request.js';
import { runTemplate } from './run.js';
import { traitsOfChart, withValues } from './traits.js';

export type { ChartRequest };

/** Renders the charts of one run. It reads each chart once, so make a new one when files may have changed. */
export class Helm {
  readonly #session: Session;
  readonly #program = once(helmProgram);
  readonly #queue = new HeaviestFirst(availableParallelism());
  readonly #closed = new AbortController();
  readonly #weights = new Map<string, number>();
  readonly #traits = new Map<string, Promise<ChartTraits>>();

  constructor(session: Session, _options: { cache: boolean }) {
    this.#session = session;
    setMaxListeners(0, this.#closed.signal);
  }

  /** Every object of the release, hooks included, with namespaces as the chart printed them. */
  async render(request: ChartRequest, origin: Origin): Promise<Resource[]> {
    const objects = splitOutput(await this.#run(request), origin);
    return objects.map(({ summary, chartFile, ...text }) => Resource.fromText(text, summary, { ...origin, chartFile }));
  }

  traits({ path }: Chart): Promise<ChartTraits> {
    return memo(this.#traits, path, () => traitsOfChart(path));
  }

  /** The traits of the chart and of its values. `random` is false once two renders have come out equal. */
  async mayVary(request: ChartRequest): Promise<ChartTraits> {
    return withValues(await this.traits(request.release.chart), request.values);
  }

  /** Stops running renders. They and the queued ones reject. */
  close(): void {
    this.#closed.abort(new NylError('the render was cancelled'));
  }

  #run(request: ChartRequest): Promise<string> {
    const { name, chart } = request.release;
    const { signal } = this.#closed;
    const weight = () => memo(this.#weights, chart.path, () => chartWeight(chart.path));
    return this.#queue.run(weight, () => {
      signal.throwIfAborted();
      return during(this.#session, `rendering ${name}`, () =>
        runTemplate(this.#session, this.#program(), request, signal),
      );
    });
  }
}
