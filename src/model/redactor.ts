import { NylError } from './errors.js';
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

function wholeWordPattern(text: string): string {
  return `(?<![A-Za-z0-9])${text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?![A-Za-z0-9])`;
}

/** Knows the secrets of one run, and takes them out of text in their common encodings. */
export class Redactor {
  readonly #secrets = new Set<string>();
  #patterns: { long: string[]; short: RegExp | undefined } | undefined;

  /** Registers every string and number in `secret`. */
  add(secret: Value): void {
    if (secret === null || typeof secret === 'boolean' || isUnknown(secret)) return;
    if (secret instanceof SpelledNumber) this.add([secret.spelling, secret.value]);
    else if (typeof secret === 'object') for (const item of secret.values()) this.add(item);
    else if (String(secret).trim() !== '' && !this.#secrets.has(String(secret))) {
      this.#secrets.add(String(secret));
      this.#patterns = undefined;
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
    const short = this.#patterns?.short;
    return short ? masked.replace(short, MASK) : masked;
  }

  /** Leaves short secrets such as `no` or `80`, which data also holds by chance. */
  redactDistinctive(text: string): string {
    this.#patterns ??= this.#compile();
    // Searched as text: a regular expression has a size limit that a certificate bundle passes.
    return this.#patterns.long.reduce((rest, spelling) => rest.replaceAll(spelling, MASK), text);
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

  #compile() {
    const all = [...new Set([...this.#secrets].flatMap(spellings))].sort((a, b) => b.length - a.length);
    const short = all.filter((text) => text.length < DISTINCTIVE_LENGTH);
    return {
      long: all.filter((text) => text.length >= DISTINCTIVE_LENGTH),
      short: short.length > 0 ? new RegExp(short.map(wholeWordPattern).join('|'), 'g') : undefined,
    };
  }
}

function unexpected(error: unknown): NylError {
  const message = error instanceof Error ? error.message : String(error);
  if (error instanceof Error && 'syscall' in error) {
    return new NylError(message, { hint: 'check that path, its permissions and the free disk space' });
  }
  return new NylError(`internal error: ${message}`, { hint: 'this is a fault in nyl; please report it' });
}
