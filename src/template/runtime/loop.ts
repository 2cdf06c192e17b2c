import type { Frame } from 'nunjucks/src/runtime.js';
import { NylError } from '../../model/errors.js';
import { Callable, type Data, Undefined } from './data.js';
import { equals } from './operators.js';
import { here, spend } from './progress.js';

export interface Recursion {
  depth: number;
  descend(items: Data): Data;
}

function noItem(name: string): Undefined {
  return new Undefined(here(), () => ({ message: `there is no ${name} item` }));
}

const ATTRIBUTES = new Map(
  Object.entries<(loop: Loop) => Data>({
    index: ({ index }) => index + 1,
    index0: ({ index }) => index,
    revindex: ({ index, items }) => items.length - index,
    revindex0: ({ index, items }) => items.length - index - 1,
    first: ({ index }) => index === 0,
    last: ({ index, items }) => index === items.length - 1,
    length: ({ items }) => items.length,
    depth: ({ recursion }) => (recursion?.depth ?? 0) + 1,
    depth0: ({ recursion }) => recursion?.depth ?? 0,
    previtem: ({ index, items }) => (index > 0 ? (items[index - 1] as Data) : noItem('previous')),
    nextitem: ({ index, items }) => (index + 1 < items.length ? (items[index + 1] as Data) : noItem('next')),
    cycle: (loop) => new Callable((values) => loop.cycle(values)),
    changed: (loop) => new Callable((values) => loop.changed(values)),
  }),
);

/** One run of a `for`. */
export class Loop {
  index = 0;
  #watched: Data[] | undefined;

  constructor(
    readonly items: Data[],
    readonly frameFor: (item: Data) => Frame,
    readonly recursion: Recursion | undefined,
  ) {}

  get isEmpty(): boolean {
    return this.items.length === 0;
  }

  *frames(): Generator<Frame> {
    const attributes = { get: (name: string) => ATTRIBUTES.get(name)?.(this), keys: () => ATTRIBUTES.keys() };
    const variable = new Callable((args) => this.#descend(args), attributes);
    for (const [index, item] of this.items.entries()) {
      spend(2);
      this.index = index;
      const frame = this.frameFor(item);
      frame.variables.loop = variable;
      yield frame;
    }
  }

  cycle(values: Data[]): Data {
    if (values.length === 0) throw new NylError('loop.cycle needs values', { hint: 'pass those to take turns' });
    return values[this.index % values.length] as Data;
  }

  changed(values: Data[]): boolean {
    const same = this.#watched !== undefined && equals(this.#watched, values);
    this.#watched = values;
    return !same;
  }

  #descend([items, ...others]: Data[]): Data {
    if (this.recursion && items !== undefined && others.length === 0) return this.recursion.descend(items);
    throw new NylError('loop() needs one list, and a recursive loop', { hint: 'end the "for" tag with "recursive"' });
  }
}
