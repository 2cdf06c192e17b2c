import { isDeepStrictEqual } from 'node:util';
import { BUILD } from '../../model/build.js';
import { memo, once } from '../../model/memo.js';
import type { StoredText } from '../../model/resource.js';
import type { Session } from '../../model/session.js';
import { Turns } from '../../system/turns.js';
import type { ChartObject } from '../output.js';
import { type ChartRequest, inputsOf } from '../request.js';
import { contentDigest, programIdentity } from './digests.js';
import { cacheKey } from './key.js';
import { ParsedDocuments } from './parsed.js';
import { SealedStore } from './store.js';

/** Another build may split output or find features in another way. */
const FORMAT = BUILD;

export type StoredObject = Omit<ChartObject, 'yaml'> & StoredText;

const LARGE_TEXT = 16 * 1024;

const toStored = (object: ChartObject): StoredObject =>
  object.yaml.length < LARGE_TEXT ? object : { ...object, yaml: Buffer.from(object.yaml) };

/** Without `objects`, it says that the request generates something, which spares later runs the search for a proof. */
interface Entry {
  objects?: StoredObject[];
  /** It shared a Helm process with other releases, so it may not be applied. */
  isBatched?: boolean;
}

/** The cache's place for one request. */
export interface Slot {
  read(): Entry | undefined;
  /** Takes the objects of a render that is proven to come out the same again, or else nothing. */
  write(objects: ChartObject[] | undefined, isBatched?: boolean): StoredObject[] | undefined;
}

/** The cache's places for one request that asks a cluster: one for each digest of the answers that it may get. */
export interface LookupSlots {
  /** The paths that its last few renders looked up, the latest first. */
  readSets: string[][];
  read(answers: string): Entry | undefined;
  write(lookups: { reads: string[]; answers: string }, objects: ChartObject[] | undefined): void;
}

const KEPT_READ_SETS = 3;

export class RenderCache {
  readonly #store: SealedStore;
  readonly #helm: () => Promise<string>;
  readonly #looks = new Map<string, Promise<string>>();
  readonly #digests = new Map<string, string>();
  readonly #unchanged = new Map<string, boolean>();
  readonly #parsed = new Map<string, ParsedDocuments>();
  readonly #turns = new Turns();

  constructor(session: Session, program: () => string) {
    this.#store = new SealedStore(session, cacheKey(session));
    this.#helm = once(() => programIdentity(this.#store, program()));
  }

  async #nameOf(request: ChartRequest): Promise<string> {
    return this.#store.nameOf(
      'render',
      FORMAT,
      await this.#helm(),
      await this.#digest(request.release.chart.path),
      inputsOf(request),
    );
  }

  /** The objects of an entry take their bodies from the cache too. */
  #read(name: string): Entry | undefined {
    const entry = this.#store.read<Entry>(name);
    return entry && { ...entry, objects: this.#withParsed(name, entry.objects) };
  }

  #withParsed(name: string, objects: StoredObject[] | undefined): StoredObject[] | undefined {
    const parsed = memo(this.#parsed, name, () => new ParsedDocuments(this.#store, this.#store.nameOf('parsed', name)));
    return objects?.map((object) => ({ ...object, parsed }));
  }

  async lookupSlotsFor(request: ChartRequest): Promise<LookupSlots> {
    const store = this.#store;
    const name = store.nameOf('reads', await this.#nameOf(request));
    const readSets = store.read<string[][]>(name) ?? [];
    return {
      readSets,
      read: (answers) => this.#read(store.nameOf(name, answers)),
      write: ({ reads, answers }, objects) => {
        if (!this.#isUnchanged(request.release.chart.path)) return;
        const others = readSets.filter((each) => !isDeepStrictEqual(each, reads));
        store.write(name, [reads, ...others].slice(0, KEPT_READ_SETS));
        store.write(store.nameOf(name, answers), { objects: objects?.map(toStored) });
      },
    };
  }

  async slotFor(request: ChartRequest): Promise<Slot> {
    const store = this.#store;
    const chart = request.release.chart.path;
    const name = await this.#nameOf(request);
    return {
      read: () => this.#read(name),
      write: (objects, isBatched) => {
        if (this.#isUnchanged(chart)) store.write(name, { objects: objects?.map(toStored), isBatched });
        return this.#withParsed(name, objects);
      },
    };
  }

  /** A fact about this Helm, from `ask` the first time. */
  async aboutHelm<T>(what: string, ask: () => Promise<T>): Promise<T> {
    const name = this.#store.nameOf(what, FORMAT, await this.#helm());
    const known = this.#store.read<T>(name);
    if (known !== undefined) return known;
    const answer = await ask();
    this.#store.write(name, answer);
    return answer;
  }

  /** Something that follows from a chart's content, or from one request, from `find` the first time. */
  async derived<T>(what: string, subject: string | ChartRequest, find: () => Promise<T>): Promise<T> {
    const isChart = typeof subject === 'string';
    const name = this.#store.nameOf(what, FORMAT, await (isChart ? this.#digest(subject) : this.#nameOf(subject)));
    const known = this.#store.read<T>(name);
    if (known) return known;
    const found = await find();
    if (this.#isUnchanged(isChart ? subject : subject.release.chart.path)) this.#store.write(name, found);
    return found;
  }

  close(): void {
    for (const parsed of this.#parsed.values()) parsed.save();
    this.#store.close();
  }

  /** Charts take turns, so Helm can start on one while the next are still looked at. */
  #digest(chart: string): Promise<string> {
    return memo(this.#looks, chart, async () => {
      await this.#turns.next();
      return memo(this.#digests, chart, () => contentDigest(this.#store, chart));
    });
  }

  /** What was read from a chart while somebody edited it belongs to neither version. */
  #isUnchanged(chart: string): boolean {
    // The renders of a batch end at the same moment, so one look serves them all.
    if (this.#unchanged.size === 0) process.nextTick(() => this.#unchanged.clear());
    return memo(this.#unchanged, chart, () => contentDigest(this.#store, chart) === this.#digests.get(chart));
  }
}
