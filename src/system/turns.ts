import { setImmediate } from 'node:timers/promises';

/** Gives each caller a turn of the event loop to itself, so that what one has started gets going before the next computes. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  next(): Promise<unknown> {
    this.#last = this.#last.then(() => setImmediate());
    return this.#last;
  }
}
