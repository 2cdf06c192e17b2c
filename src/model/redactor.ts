import { NylError } from './errors.js';
import { memo } from './memo.js';
import { isUnknown, SpelledNumber, type Value } from './value.js';

export const MASK = '<redacted>';

// Shorter text turns up by chance inside other words, so it is masked only as a whole word.
const DISTINCTIVE_LENGTH = 6;

/** The base64 characters that depend on `text` alone, for each of its three alignments in a longer string. */
function base64Cores(text: string): string[] {
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((lead) => {
    const encoded = Buffer.concat([Buffer.alloc(lead), bytes]).toString('base64');
    return encoded.slice(Math.ceil((lead * 4) / 3), Math.floor(((lead + bytes.length) * 4) / 3));
  });
}

function spellings(secret: string): string[] {
  const parts = [...secret.split(/\r?\n/).map((line) => line.trim()), ...base64Cores(secret)];
  const wellFormed = Buffer.from(secret).toString();
  return [
    secret,
    secret.trim(),
    Buffer.from(secret).toString('base64'),
    JSON.stringify(secret).slice(1, -1),
    secret.replaceAll("'", "''"),
    encodeURIComponent(wellFormed),
    ...parts.filter((part) => part.length >= DISTINCTIVE_LENGTH),
  ];
}

function wholeWords(texts: string[]): RegExp {
  const escaped = texts.sort((a, b) => b.length - a.length).map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`(?<![A-Za-z0-9])(?:${escaped.join('|')})(?![A-Za-z0-9])`, 'g');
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

/** Knows the secrets of one run, and takes them out of text in their common encodings. */
export class Redactor {
  readonly #secrets = new Set<string>();
  /** Most runs never redact, so secrets are indexed on first need. */
  readonly #unindexed: string[] = [];
  readonly #long = new TextIndex();
  readonly #short = new Set<string>();
  #shortPattern: RegExp | undefined;

  /** Registers every string and number in `secret`. */
  add(secret: Value): void {
    if (secret === null || typeof secret === 'boolean' || isUnknown(secret)) return;
    if (secret instanceof SpelledNumber) this.add([secret.spelling, secret.value]);
    else if (typeof secret === 'object') for (const item of secret.values()) this.add(item);
    else if (String(secret).trim() !== '' && !this.#secrets.has(String(secret))) {
      this.#secrets.add(String(secret));
      this.#unindexed.push(String(secret));
    }
  }

  get isEmpty(): boolean {
    return this.#secrets.size === 0;
  }

  holdsSecret(text: string): boolean {
    return !this.isEmpty && this.redact(text) !== text;
  }

  redact(text: string): string {
    const masked = this.redactDistinctive(text);
    if (this.#short.size === 0) return masked;
    this.#shortPattern ??= wholeWords([...this.#short]);
    return masked.replace(this.#shortPattern, MASK);
  }

  /** Leaves short secrets such as `no` or `80`, which data also holds by chance. */
  redactDistinctive(text: string): string {
    for (const spelling of this.#unindexed.splice(0).flatMap(spellings)) {
      if (spelling.length >= DISTINCTIVE_LENGTH) this.#long.add(spelling);
      else if (this.#short.size < this.#short.add(spelling).size) this.#shortPattern = undefined;
    }
    return this.#long.mask(text);
  }

  /** A copy of `error` that is safe to show. Any other exception becomes a `NylError` too. */
  scrub(error: unknown): NylError {
    if (!(error instanceof NylError)) return this.scrub(unexpected(error));
    const { location, chain, hint, others } = error;
    const excerpt = location?.excerpt && this.redact(location.excerpt);
    return new NylError(this.redact(error.message), {
      location: location && { ...location, excerpt },
      chain: chain?.map(({ label, location }) => ({
        label: this.redact(label),
        location: location && { file: location.file, line: location.line },
      })),
      hint: hint && this.redact(hint),
      others: others.map((other) => this.scrub(other)),
    });
  }
}

function unexpected(error: unknown): NylError {
  const message = error instanceof Error ? error.message : String(error);
  if (error instanceof Error && 'syscall' in error) {
    return new NylError(message, { hint: 'check that path, its permissions and the free disk space' });
  }
  return new NylError(`internal error: ${message}`, { hint: 'this is a fault in nyl; please report it' });
}
