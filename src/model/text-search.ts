import { memo } from './memo.js';
import { escapeRegExp } from './text.js';

export const MASK = '<redacted>';

/** Shorter text turns up by chance inside other words, so it is masked only as a whole word. */
export const DISTINCTIVE_LENGTH = 6;

/** One or two characters are also found in versions, line numbers and indexes, so they must stand alone. */
function wholeWords(texts: string[]): RegExp {
  const patterns = texts
    .sort((a, b) => b.length - a.length)
    .map((text) => {
      const escaped = escapeRegExp(text);
      return text.length > 2 ? escaped : `(?<![^\\s"'=])${escaped}(?![^\\s"',])`;
    });
  return new RegExp(`(?<![A-Za-z0-9])(?:${patterns.join('|')})(?![A-Za-z0-9])`, 'g');
}

/** A number made of the last six characters that were rolled in. */
const roll = (hash: number, code: number) => ((hash << 5) ^ code) & 0x3fffffff;

/** Finds any of a set of strings, each of at least six characters, in one pass however many there are. */
class TextIndex {
  readonly #texts = new Set<string>();
  readonly #lengthsByStart = new Map<number, Set<number>>();

  add(text: string): void {
    let hash = 0;
    for (let at = 0; at < DISTINCTIVE_LENGTH; at++) hash = roll(hash, text.charCodeAt(at));
    memo(this.#lengthsByStart, hash, () => new Set<number>()).add(text.length);
    this.#texts.add(text);
  }

  /** `text` with one mask for each run of matches that overlap. */
  mask(text: string): string {
    if (this.#texts.size === 0) return text;
    let [masked, covered, hash] = ['', 0, 0];
    for (let at = 0; at < text.length; at++) {
      hash = roll(hash, text.charCodeAt(at));
      const lengths = this.#lengthsByStart.get(hash);
      const start = at + 1 - DISTINCTIVE_LENGTH;
      if (lengths === undefined || start < 0) continue;
      for (const length of lengths) {
        const end = start + length;
        if (end <= covered || end > text.length || !this.#texts.has(text.slice(start, end))) continue;
        if (start >= covered) masked += text.slice(covered, start) + MASK;
        covered = end;
      }
    }
    return masked + text.slice(covered);
  }
}

/** Masks a growing set of strings. */
export class TextSearch {
  readonly #long = new TextIndex();
  readonly #short = new Set<string>();
  #shortPattern: RegExp | undefined;

  add(texts: Iterable<string>): this {
    for (const text of texts) {
      if (text.length >= DISTINCTIVE_LENGTH) this.#long.add(text);
      else if (this.#short.size < this.#short.add(text).size) this.#shortPattern = undefined;
    }
    return this;
  }

  maskDistinctive(text: string): string {
    return this.#long.mask(text);
  }

  mask(text: string): string {
    const masked = this.#long.mask(text);
    if (this.#short.size === 0) return masked;
    this.#shortPattern ??= wholeWords([...this.#short]);
    return masked.replace(this.#shortPattern, MASK);
  }
}
