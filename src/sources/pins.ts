import { NylError } from '../model/errors.js';
import { sortedByKey } from '../model/text.js';

export interface WantedChart {
  /** Without credentials. */
  repository: string;
  chart: string;
  /** A version or a range, as written. `*` where none is given. */
  wanted: string;
}

export interface ChartPin extends WantedChart {
  version: string;
  sha256: string;
}

export interface GitPin {
  repository: string;
  ref: string;
  commit: string;
}

export interface PinList {
  charts: ChartPin[];
  git: GitPin[];
}

const chartKey = ({ repository, chart, wanted }: WantedChart) => [repository, chart, wanted].join('\0');
const gitKey = ({ repository, ref }: Omit<GitPin, 'commit'>) => [repository, ref].join('\0');

function sorted<T>(pins: Map<string, T>): T[] {
  return sortedByKey(pins).map(([, pin]) => pin);
}

/** What remote references must resolve to, and what they did resolve to in this run. */
export class Pins {
  readonly #charts: Map<string, ChartPin>;
  readonly #git: Map<string, GitPin>;
  readonly #usedCharts = new Map<string, ChartPin>();
  readonly #usedGit = new Map<string, GitPin>();

  /**
   * @param unpinned What becomes of a reference with no pin. `refuse`: it is an error. `resolve`: an exact version
   * comes from the cache. `refresh`: its source is always asked, as it must be for a new pin.
   */
  constructor(
    { charts, git }: PinList = { charts: [], git: [] },
    readonly unpinned: 'refuse' | 'resolve' | 'refresh' = 'resolve',
  ) {
    this.#charts = new Map(charts.map((pin) => [chartKey(pin), pin]));
    this.#git = new Map(git.map((pin) => [gitKey(pin), pin]));
  }

  chart(request: WantedChart): ChartPin | undefined {
    const { repository, chart, wanted } = request;
    return this.#charts.get(chartKey(request)) ?? this.#missing(`chart ${chart} ${wanted} from ${repository}`);
  }

  commit(repository: string, ref: string): string | undefined {
    return this.#git.get(gitKey({ repository, ref }))?.commit ?? this.#missing(`${ref} of ${repository}`);
  }

  /** The pin also holds for the rest of the run, so that all environments agree. */
  use(pin: ChartPin | GitPin): void {
    if ('chart' in pin) for (const pins of [this.#charts, this.#usedCharts]) pins.set(chartKey(pin), pin);
    else for (const pins of [this.#git, this.#usedGit]) pins.set(gitKey(pin), pin);
  }

  /** Counts every pin as used. */
  keepAll(): void {
    for (const pin of [...this.#charts.values(), ...this.#git.values()]) this.use(pin);
  }

  /** Sorted, so that it does not depend on the order of downloads. */
  get used(): PinList {
    return { charts: sorted(this.#usedCharts), git: sorted(this.#usedGit) };
  }

  #missing(subject: string): undefined {
    if (this.unpinned !== 'refuse') return undefined;
    throw new NylError(`${subject} is not in nyl-lock.yaml`, {
      hint: 'run `nyl lock` to add it, with any --set and --values of this run',
    });
  }
}
