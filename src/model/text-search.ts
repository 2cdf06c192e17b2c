import { memo } from './memo.js';

export const MASK = '<redacted>';

/** Shorter text turns up by chance inside other words, so it is searched for only as a whole word. */
export const DISTINCTIVE_LENGTH = 6;

/** A place in a text. `end` is the first index after it. */
export type Span = readonly [start: number, end: number];

const isAlphanumeric = (char = '') => /[\p{L}\p{N}]/u.test(char);

/** False if `span` starts or ends in the middle of a word. */
export function isWhole(text: string, [start, end]: Span): boolean {
  const cuts = (at: number) => isAlphanumeric(text[at - 1]) && isAlphanumeric(text[at]);
  return !cuts(start) && !cuts(end);
}

/** `text` with one replacement for each run of spans that overlap. */
export function replaceSpans(text: string, spans: readonly Span[], replace: (part: string) => string): string {
  const runs: [number, number][] = [];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const last = runs.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else runs.push([start, end]);
  }
  const parts = runs.map(([start, end], index) => {
    return text.slice(runs[index - 1]?.[1], start) + replace(text.slice(start, end));
  });
  return parts.join('') + text.slice(runs.at(-1)?.[1]);
}

/** A number made of the last six characters that were rolled in. */
const roll = (hash: number, code: number) => ((hash << 5) ^ code) & 0x3fffffff;

const LOW_BITS = 0x3fff;

/** Finds any of a growing set of strings, in one pass however many there are. */
export class TextSearch {
  readonly #texts = new Set<string>();
  readonly #lengthsByStart = new Map<number, Set<number>>();
  /** By the low bits of a hash, 1 if `#lengthsByStart` may have it. Asking the map for each character is five times as slow. */
  #mayStart: Uint8Array | undefined;
  readonly #shortLengths = new Set<number>();
  /** Most runs never search, so texts are indexed on first need. */
  readonly #unindexed: string[] = [];

  /** `spellings` gives the forms in which a text is looked for. */
  constructor(private readonly spellings: (text: string) => string[] = (text) => [text]) {}

  add(text: string): void {
    this.#unindexed.push(text);
  }

  /** The matches that are too long to be chance, also inside words. */
  findDistinctive(text: string): Span[] {
    this.#index();
    const spans: Span[] = [];
    const mayStart = this.#mayStart;
    if (!mayStart) return spans;
    for (let at = 0, hash = 0, covered = 0; at < text.length; at++) {
      hash = roll(hash, text.charCodeAt(at));
      if (mayStart[hash & LOW_BITS] === 0) continue;
      const lengths = this.#lengthsByStart.get(hash);
      const start = at + 1 - DISTINCTIVE_LENGTH;
      if (lengths === undefined || start < 0) continue;
      for (const length of lengths) {
        const end = start + length;
        if (end <= covered || end > text.length || !this.#texts.has(text.slice(start, end))) continue;
        spans.push([start, end]);
        covered = end;
      }
    }
    return spans;
  }

  find(text: string): Span[] {
    const spans = this.findDistinctive(text);
    for (const length of this.#shortLengths) {
      for (let start = 0, end = length; end <= text.length; start++, end++) {
        if (!this.#texts.has(text.slice(start, end))) continue;
        if (!isAlphanumeric(text[start - 1]) && !isAlphanumeric(text[end])) spans.push([start, end]);
      }
    }
    return spans;
  }

  #index(): void {
    if (this.#unindexed.length === 0) return;
    for (const text of this.#unindexed.splice(0).flatMap(this.spellings)) {
      if (text.trim() === '') continue;
      this.#texts.add(text);
      if (text.length < DISTINCTIVE_LENGTH) {
        this.#shortLengths.add(text.length);
        continue;
      }
      let hash = 0;
      for (let at = 0; at < DISTINCTIVE_LENGTH; at++) hash = roll(hash, text.charCodeAt(at));
      this.#mayStart ??= new Uint8Array(LOW_BITS + 1);
      this.#mayStart[hash & LOW_BITS] = 1;
      memo(this.#lengthsByStart, hash, () => new Set<number>()).add(text.length);
    }
  }
}
