interface Job {
  weight(): number;
  start(): void;
}

/** Runs a few jobs at once, the heaviest first, so that no core is left alone with a long job at the end. */
export class HeaviestFirst {
  readonly #waiting: Job[] = [];
  #sorted = true;
  #free: number;

  constructor(concurrency: number) {
    this.#free = concurrency;
  }

  /** `weight` is asked only when jobs compete. */
  async run<T>(weight: () => number, work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else {
      this.#sorted = false;
      await new Promise<void>((start) => this.#waiting.push({ weight, start }));
    }
    try {
      return await work();
    } finally {
      this.#passOn();
    }
  }

  #passOn(): void {
    if (!this.#sorted) this.#waiting.sort((a, b) => b.weight() - a.weight());
    this.#sorted = true;
    const next = this.#waiting.shift();
    if (next) next.start();
    else this.#free++;
  }
}
