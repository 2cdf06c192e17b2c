interface Job {
  weight(): number;
  start(): void;
}

/** Runs a few jobs at once, the heaviest first, so that no core is left alone with a long job at the end. */
export class HeaviestFirst {
  #waiting: Job[] = [];
  #sorted = true;
  #free: number;

  constructor(concurrency: number) {
    this.#free = concurrency;
  }

  /** `weight` is asked only when jobs compete. */
  async run<T>(weight: () => number, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      this.#waiting.push({ weight, start });
      // Jobs that arrive together are ranked together.
      if (this.#sorted) setImmediate(() => this.#dispatch());
      this.#sorted = false;
    });
    try {
      return await work();
    } finally {
      this.#free++;
      this.#dispatch();
    }
  }

  #dispatch(): void {
    if (!this.#sorted && this.#waiting.length > this.#free) this.#waiting.sort((a, b) => b.weight() - a.weight());
    this.#sorted = true;
    for (const job of this.#waiting.splice(0, this.#free)) {
      this.#free--;
      job.start();
    }
  }
}
