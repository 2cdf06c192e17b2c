import { displayPath, type Location, NylError } from './errors.js';
import { isObject, type Json } from './json.js';
import { POSITION, PublicText, spansOf, wordsOf } from './public-text.js';
import { quotations, spellings } from './spellings.js';
import { withoutGuessesAt } from './suggest.js';
import { DISTINCTIVE_LENGTH, MASK, replaceSpans, type Span, TextSearch } from './text-search.js';
import { isStubbed, isUnknown, SpelledNumber, type Value } from './value.js';

export { MASK };

/** A user's name such as `admin` or `postgres`, a port or `v1`: what projects also write in the open. */
const ORDINARY = /^([a-z]{1,10}|\w{1,5})$/;
/** What nyl's own sentences are made of: linking words and versions. A mask there would point out a secret. */
const OWN_WORDING =
  /(?<=\b[a-z]+,? )(?:an?|as|at|be|by|has|i[nst]|not?|o[fnr]|the|to)(?= \w)|\b\d+(?:\.\d+){2}\b(?!\.\d)/g;

/** Every string and number in `value`, as text. */
export function textsIn(value: Value, { keys = false } = {}): string[] {
  if (value === null || typeof value === 'boolean' || isStubbed(value)) return [];
  if (value instanceof SpelledNumber) return [value.spelling, String(value.value)];
  if (typeof value !== 'object') return [String(value)];
  const items = [...(keys && value instanceof Map ? value.keys() : []), ...value.values()];
  return items.flatMap((item) => textsIn(item, { keys }));
}

const mask = (text: string, spans: readonly Span[]) => replaceSpans(text, spans, () => MASK);

/** Tells whether a span of `text` starts inside a match of one of `patterns`, and ends inside one. */
function coveredBy(text: string, patterns: readonly RegExp[]): (span: Span) => boolean {
  const covered = new Uint8Array(text.length);
  for (const pattern of patterns) for (const span of spansOf(text, pattern)) covered.fill(1, ...span);
  return ([start, end]) => covered[start] === 1 && covered[end - 1] === 1;
}

/** The matches of `search` in a message, less those inside its fixed wording and its line numbers. */
function matchesIn(message: string, search: TextSearch): Span[] {
  const found = search.find(message);
  if (found.length === 0) return found;
  const isFixed = coveredBy(message, [POSITION, OWN_WORDING]);
  return found.filter((span) => !(/^[a-z]{1,3}$|^\d+$/.test(message.slice(...span)) && isFixed(span)));
}

/**
 * Knows where the text of one run came from: which is secret, which was made from a secret, and which is public.
 * Every message passes through it.
 */
export class Redactor {
  /** The values of the Secrets that a chart has read by `lookup`, by the kubeconfig of its render. */
  readonly lookedUp = new Map<string, ReadonlySet<string>>();
  readonly #secrets = new Set<string>();
  readonly #secretSearch = new TextSearch(spellings);
  /** Stored secrets that are ordinary words. Their encodings are not ordinary. */
  readonly #wordSearch = new TextSearch();
  readonly #encodedWordSearch = new TextSearch((word) => spellings(word).filter((each) => each !== word));
  readonly #derived = new Set<string>();
  readonly #derivedSearch = new TextSearch(quotations);
  readonly #templates = new Set<string>();
  readonly #values = new Set<string>();
  /** What charts printed while they had a secret, and the text that is public to them. */
  readonly #printed: { output: () => string[]; chart: () => string[] }[] = [];
  /** Messages in which all that came from a secret is masked already. */
  readonly #safe = new Set<string>();
  #charts: { size: number; printed: ReadonlySet<string>; known: PublicText } | undefined;
  #public: { size: number; text: PublicText } | undefined;

  /** Registers every string and number in `secret`. */
  add(secret: Value): void {
    for (const text of this.#register(secret)) this.#secretSearch.add(text);
  }

  /** The same for what a store holds. No template is the source of that, so one that spells it out does so by chance. */
  addStored(secret: Value): void {
    for (const text of this.#register(secret)) {
      const searches = ORDINARY.test(text) ? [this.#wordSearch, this.#encodedWordSearch] : [this.#secretSearch];
      for (const search of searches) search.add(text);
    }
  }

  /** Registers text that a template made from a secret. */
  addDerived(text: string): void {
    if (text.trim() === '' || isUnknown(text) || this.cameFromSecret(text)) return;
    this.#derived.add(text);
    this.#derivedSearch.add(text);
  }

  addTemplate(text: string): void {
    this.#templates.add(text);
  }

  /** Registers a key or a value that a template was given. It is public unless it came from a secret. */
  addGiven(text: string): void {
    this.#values.add(text);
  }

  /** Registers the output of a chart that had a secret. Both functions are called only if there is a message. */
  addPrinted(output: () => string[], chart: () => string[]): void {
    this.#printed.push({ output, chart });
  }

  get isEmpty(): boolean {
    return this.#secrets.size === 0;
  }

  /** True if all of `text` is a secret, or is what a template made from one. */
  cameFromSecret(text: string): boolean {
    return this.#secrets.has(text) || this.#derived.has(text);
  }

  holdsSecret(text: string): boolean {
    return this.redact(text) !== text;
  }

  redact(text: string): string {
    if (this.isEmpty) return text;
    const rest = this.#withoutSecrets(text);
    return mask(rest, matchesIn(rest, this.#wordSearch));
  }

  /** False if `redactDistinctive` would change no key and no value of `data`. It is much quicker than trying. */
  mayBeIn(data: Json): boolean {
    if (this.isEmpty && this.#derived.size === 0) return false;
    if (Array.isArray(data)) return data.some((item) => this.mayBeIn(item));
    if (isObject(data)) return Object.keys(data).some((key) => this.mayBeIn(key) || this.mayBeIn(data[key] ?? null));
    const text = String(data);
    const finds = (search: TextSearch) => search.findDistinctive(text).length > 0;
    return (
      text.length >= DISTINCTIVE_LENGTH &&
      (finds(this.#secretSearch) || finds(this.#encodedWordSearch) || finds(this.#derivedSearch))
    );
  }

  /** Leaves secrets such as `no`, `80` or `postgres`, which data also holds by chance. */
  redactDistinctive(text: string): string {
    if (!this.mayBeIn(text)) return text;
    return this.#maskDistinctive(this.#maskDerived(text, this.#derivedSearch.findDistinctive(text)));
  }

  /**
   * Text from a program that had a secret, and may have cut or encoded it in any way. Only what is provably public
   * stays: in `own`, the program's wording and input, in the templates, or at the `fixed` places.
   */
  keepPublic(text: string, own: readonly string[], values: readonly string[], fixed?: readonly Span[]): string {
    return this.#publicText(own, values).keepIn(text, fixed);
  }

  /** Says that `error` holds nothing from a secret, so that no word of it is masked for looking like one. */
  markSafe(error: NylError): NylError {
    for (const { message, hint = '' } of [error, ...error.others]) this.#safe.add(message).add(hint);
    return error;
  }

  /** A message of a render, which may quote the names, keys and paths that templates and charts have made. */
  maskRenderMessage(message: string): string {
    if (this.isEmpty) return message;
    const { printed, known } = this.#chartText();
    const at = (span: Span) => message.slice(...span);
    const searches = [this.#derivedSearch, this.#secretSearch, this.#wordSearch, this.#encodedWordSearch];
    const isPosition = coveredBy(message, [POSITION]);
    const suspects = [
      ...searches.flatMap((search) => matchesIn(message, search)),
      ...spansOf(message, /[^\s"]*[^\s":,?]/g).filter((span) => {
        const isMade = (word: string) => printed.has(word) && (!known.spells(word) || known.couldBeSecret(word));
        return wordsOf(at(span)).some(isMade) && !isPosition(span) && !known.spells(at(span));
      }),
    ];
    const unproven = suspects.filter((span) => !known.spellsInContext(message, span));
    return replaceSpans(message, unproven, (part) => known.keepIn(part));
  }

  /** Does the same to an error, in place. */
  maskRenderError(error: unknown): unknown {
    if (!(error instanceof NylError) || this.isEmpty) return error;
    for (const each of [error, ...error.others].filter(({ message }) => !this.#safe.has(message))) {
      each.message = this.maskRenderMessage(each.message);
      each.hint &&= this.maskRenderMessage(withoutGuessesAt((name) => this.cameFromSecret(name), each.hint));
    }
    return this.markSafe(error);
  }

  /** A copy of `error` that is safe to show. Any other exception becomes a `NylError` too. */
  scrub(error: unknown): NylError {
    return scrubbed(error instanceof NylError ? error : unexpected(error), (text) => {
      if (this.#safe.has(text)) return this.#maskDistinctive(text);
      const rest = this.#withoutSecrets(text);
      // Masking a word in the templates' own text would point it out as the secret.
      return mask(rest, this.#unlessPublic(rest, matchesIn(rest, this.#wordSearch)));
    });
  }

  #register(secret: Value): string[] {
    const texts = textsIn(secret).filter((text) => text.trim() !== '' && !this.#secrets.has(text));
    for (const text of texts) this.#secrets.add(text);
    return texts;
  }

  /** Grows with all that is registered, so it tells when an index is out of date. */
  get #size(): number {
    return this.#secrets.size + this.#derived.size + this.#templates.size + this.#values.size + this.#printed.length;
  }

  #chartText() {
    if (this.#charts?.size !== this.#size) {
      const printed = new Set(this.#printed.flatMap(({ output }) => output()).flatMap(wordsOf));
      this.#charts = {
        size: this.#size,
        printed,
        known: this.#publicText(this.#printed.flatMap(({ chart }) => chart())),
      };
    }
    return this.#charts;
  }

  #publicText(own: readonly string[] = [], given: readonly string[] = []): PublicText {
    const size = this.#size;
    const isShared = own.length + given.length === 0;
    if (isShared && this.#public?.size === size) return this.#public.text;
    // A `sensitive` value may be written in a template, and does not become public by that.
    const withoutSecrets = (text: string) => mask(text, this.#secretSearch.find(text));
    const values = [...this.#values, ...given].filter((value) => !this.cameFromSecret(value));
    const text = new PublicText({
      texts: [...[...this.#templates].map(withoutSecrets), ...own],
      values: new Set(values.map(withoutSecrets)),
      secrets: this.#secrets,
      derived: this.#derived,
    });
    if (isShared) this.#public = { size, text };
    return text;
  }

  #unlessPublic(text: string, spans: readonly Span[]): Span[] {
    return spans.filter((span) => !this.#publicText().spells(text.slice(...span)));
  }

  #maskDistinctive(text: string): string {
    return mask(text, [...this.#secretSearch.findDistinctive(text), ...this.#encodedWordSearch.findDistinctive(text)]);
  }

  #maskDerived(text: string, spans: readonly Span[]): string {
    return replaceSpans(text, this.#unlessPublic(text, spans), (part) => this.#publicText().keepIn(part));
  }

  #withoutSecrets(message: string): string {
    const rest = this.#maskDerived(message, matchesIn(message, this.#derivedSearch));
    return mask(rest, [...matchesIn(rest, this.#secretSearch), ...matchesIn(rest, this.#encodedWordSearch)]);
  }
}

function scrubbed(error: NylError, redact: (text: string) => string): NylError {
  const { message, code, field, location, chain, hint, others } = error;
  const fileOf = ({ file }: Location) => {
    const shown = redact(displayPath(file));
    return shown === displayPath(file) ? file : shown;
  };
  return new NylError(redact(message), {
    code,
    field: field?.map(redact),
    location: location && {
      ...location,
      file: fileOf(location),
      excerpt: location.excerpt && redact(location.excerpt),
    },
    chain: chain?.map(({ label, location }) => ({
      label: redact(label),
      location: location && { file: fileOf(location), line: location.line },
    })),
    hint: hint && redact(hint),
    others: others.map((other) => scrubbed(other, redact)),
  });
}

function unexpected(error: unknown): NylError {
  const message = error instanceof Error ? error.message : String(error);
  if (error instanceof Error && 'syscall' in error) {
    return new NylError(message, { hint: 'check that path, its permissions and the free disk space' });
  }
  return new NylError(`internal error: ${message}`, { hint: 'this is a fault in nyl; please report it' });
}
