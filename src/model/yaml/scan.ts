import { CST } from 'yaml';
import { type Json, type JsonObject, setOwn } from '../json.js';
import { memo } from '../memo.js';
import type { ResourceText } from '../resource.js';
import { blockScalarText } from './block-scalar.js';
import { MAX_NESTING } from './parse.js';
import { resolvePlain } from './scalars.js';
import { writeYaml } from './write.js';

/** The keys to collect from a map, or from each map of a list. */
interface Wanted {
  get(key: string): Wanted | undefined;
}

const want = (leaves: string[], branches: Record<string, Wanted> = {}): Wanted =>
  new Map([...leaves.map((key) => [key, new Map()] as const), ...Object.entries(branches)]);

const EVERYTHING: Wanted = { get: () => EVERYTHING };
const METADATA = want(['name', 'generateName', 'namespace'], { annotations: want(['helm.sh/hook', 'nyl/wait-for']) });
const HEADER = want(['apiVersion', 'kind', 'items'], {
  metadata: METADATA,
  spec: want(['group', 'scope'], { names: want(['kind']), versions: want(['name', 'served']) }),
});

const PLAIN_START = String.raw`(?:[^\s\-?:,[\]{}#&*!|>'"%@\x60]|[-?:](?=\S))`;
const KEY = new RegExp(
  String.raw`(?:"[^"\\\n]{0,999}"|'[^'\n]{0,999}'|${PLAIN_START}(?:[^\s:#]|:(?=\S)| (?=[^\s:#])){0,999}):(?=[ \n])`,
  'y',
);
const PLAIN = new RegExp(PLAIN_START, 'y');
const BLOCK_HEADER = /([|>][-+]?([1-9]?)[-+]?)(?: +#[^\n]*| *)\n/y;
const FLOW_ITEM = String.raw`(?:"[^"\\\n]*"|'[^'\n]*'|(?!(?:y|n|yes|no|on|off|e\d+)\b)[a-z/][\w./-]*)`;
const SIMPLE_FLOW = new RegExp(String.raw`\{ *\}|\[ *(?:${FLOW_ITEM}(?:, *${FLOW_ITEM}){0,999} *)?\]`, 'iy');
const FLOW_ITEMS = new RegExp(FLOW_ITEM, 'gi');
const PLAIN_END = /[ \t]#|:[ \t]|:$|\t/;
// Scalars whose type may depend on the YAML version, unless they are numbers that all versions read alike.
const DISPUTED = /^(?:[-+.]{0,2}[\d_]|(?:y|n|yes|no|on|off|=|<<|e[-+]?\d+|[-+]?\.(?:inf|nan)?)$)/i;
const AGREED_NUMBER = /^(?:0|-?[1-9]\d{0,14}|-?(?:0|[1-9]\d{0,14})\.\d+)$/;

// The same, roughly, anywhere in a document.
const ANY_DISPUTED = /[-:] (?:=|y|n|yes|no|on|off|0\d+|\d{4}-\d\d-\d\d)\n/i;

const blockEnds = new Map<number, RegExp>();

/** Finds the next line that is outside the value of a key at `column`. */
const blockEnd = (column: number) =>
  memo(blockEnds, column, () => new RegExp(`\\n(?! {${column + 1}}| {${column}}-[ \\n]| *[\\n#])`, 'g'));

// In quotes, these mean something else to go-yaml than to the standard.
const GO_YAML_ONLY = /[\u2028\u2029]|\\'/;
const DOCUMENT_END = /\.\.\.\s/y;

const [SPACE, NEWLINE, HASH, DASH] = [32, 10, 35, 45];

/** Thrown to leave a document to the full parser. */
const UNUSUAL = Symbol('unusual');

function refuse(): never {
  throw UNUSUAL;
}

/** The text of a scalar with escapes or several lines. The scanner only finds where it ends. */
const textOf = (token: CST.FlowScalar) => CST.resolveAsScalar(token, true, refuse).value;
const PLACE = { offset: 0, indent: 0 };

/** Walks the block YAML that charts print, line by line, and builds only the values that are wanted. */
class Scanner {
  #at = 0;
  #lineStart = 0;
  /** The column of the node at the cursor, or -1 at the end. */
  #column = 0;
  /** The text before `#copied`, with disputed scalars respelled. */
  #respelled = '';
  #copied = 0;
  #slot: ResourceText['namespaceSlot'];
  /** Set in a CRD. Its schema can be megabytes of generated YAML, and is passed over by indentation alone. */
  #skims = false;

  constructor(readonly text: string) {}

  document(wanted: Wanted): Scanned {
    this.#enterLine(0);
    if (this.#column > 0) throw UNUSUAL;
    const header = this.#column < 0 ? null : this.#map(wanted, 0);
    if (this.#column >= 0) throw UNUSUAL;
    return { header, yaml: this.#respelled + this.text.slice(this.#copied), namespaceSlot: this.#slot };
  }

  #skipSpaces(from: number): number {
    let at = from;
    while (this.text.charCodeAt(at) === SPACE) at++;
    return at;
  }

  #lineAfter(offset: number): number {
    return this.text.indexOf('\n', offset) + 1;
  }

  #isLineEnd(offset: number): boolean {
    const char = this.text.charCodeAt(offset);
    return char === NEWLINE || char === HASH;
  }

  /** Moves to the first node on or after the line at `start`. */
  #enterLine(start: number): void {
    this.#lineStart = start;
    this.#at = this.#skipSpaces(start);
    while (this.#isLineEnd(this.#at)) {
      this.#lineStart = this.#lineAfter(this.#at);
      this.#at = this.#skipSpaces(this.#lineStart);
    }
    this.#column = this.#at < this.text.length ? this.#at - this.#lineStart : -1;
  }

  /** The end of a match at the cursor, or 0. */
  #match(pattern: RegExp): number {
    pattern.lastIndex = this.#at;
    return pattern.test(this.text) ? pattern.lastIndex : 0;
  }

  #atItem(): boolean {
    if (this.text.charCodeAt(this.#at) !== DASH) return false;
    const next = this.text.charCodeAt(this.#at + 1);
    return next === SPACE || next === NEWLINE;
  }

  #node(parent: number, wanted: Wanted | undefined, depth: number): Json {
    if (depth >= MAX_NESTING) throw UNUSUAL;
    if (this.#atItem()) return this.#list(wanted, depth);
    return this.#match(KEY) ? this.#map(wanted, depth) : this.#scalar(parent, wanted);
  }

  #list(wanted: Wanted | undefined, depth: number): Json {
    const column = this.#column;
    const items: Json[] = [];
    while (this.#column === column && this.#atItem()) {
      this.#at = this.#skipSpaces(this.#at + 1);
      if (this.#isLineEnd(this.#at)) this.#enterLine(this.#lineAfter(this.#at));
      else this.#column = this.#at - this.#lineStart;
      const item = this.#column > column ? this.#node(column, wanted, depth + 1) : null;
      if (wanted) items.push(item);
    }
    return items;
  }

  #map(wanted: Wanted | undefined, depth: number): JsonObject {
    const column = this.#column;
    const seen = new Set<string>();
    const found: JsonObject = {};
    while (this.#column === column) {
      const key = this.#key();
      if (seen.size === seen.add(key).size) throw UNUSUAL;
      const part = wanted?.get(key);
      const value = this.#value(column, part, depth + 1);
      if (part) setOwn(found, key, value);
      if (wanted === HEADER && value === 'CustomResourceDefinition') this.#skims = !ANY_DISPUTED.test(this.text);
      if (wanted === METADATA && key === 'name') {
        const offset = this.#column < 0 ? this.text.length : this.#lineStart;
        this.#slot = { offset: this.#respelled.length + offset - this.#copied, indent: column };
      }
    }
    if (this.#column > column) throw UNUSUAL;
    if (wanted === METADATA && 'namespace' in found) this.#slot = undefined;
    return found;
  }

  #key(): string {
    const end = this.#match(KEY);
    if (!end || (this.#column === 0 && this.#match(DOCUMENT_END))) throw UNUSUAL;
    const key = this.text.slice(this.#at, end - 1);
    this.#at = this.#skipSpaces(end);
    if (key[0] === '"' || key[0] === "'") return key.slice(1, -1);
    if (key.length <= 5 || key.charCodeAt(0) < 65) {
      if (DISPUTED.test(key) || resolvePlain(key) !== key) throw UNUSUAL;
    }
    return key;
  }

  #value(parent: number, wanted: Wanted | undefined, depth: number): Json {
    if (!this.#isLineEnd(this.#at)) return this.#scalar(parent, wanted);
    const skipped = this.#skims && !wanted;
    this.#enterLine(skipped ? this.#match(blockEnd(parent)) : this.#lineAfter(this.#at));
    const nested = this.#column > parent || (this.#column === parent && this.#atItem());
    return nested ? this.#node(parent, wanted, depth) : null;
  }

  #scalar(parent: number, wanted: Wanted | undefined): Json {
    const first = this.text[this.#at];
    if (first === '"' || first === "'") return this.#quoted(first, parent, wanted);
    if (first === '[' || first === '{') return this.#flow(wanted);
    return first === '|' || first === '>' ? this.#blockScalar(parent, wanted) : this.#plain(parent, wanted);
  }

  /** Moves past the rest of a line that holds at most a comment after `end`. */
  #finishLine(end: number): void {
    const rest = this.#skipSpaces(end);
    if (!this.#isLineEnd(rest) || this.text.charCodeAt(end) === HASH) throw UNUSUAL;
    this.#enterLine(this.#lineAfter(rest));
  }

  #flow(wanted: Wanted | undefined): Json {
    const end = this.#match(SIMPLE_FLOW);
    const isMap = this.text[this.#at] === '{';
    if (!end) throw UNUSUAL;
    const items = (wanted && this.text.slice(this.#at, end).match(FLOW_ITEMS)) ?? [];
    this.#finishLine(end);
    return isMap ? {} : items.map((item) => (/^["']/.test(item) ? item.slice(1, -1) : resolvePlain(item)));
  }

  #quoted(quote: string, parent: number, wanted: Wanted | undefined): string {
    const { text } = this;
    const escaper = quote === '"' ? '\\' : "'";
    let end = this.#at + 1;
    let isVerbatim = true;
    for (; text[end] !== quote || (escaper === quote && text[end + 1] === quote); end++) {
      if (end >= text.length) throw UNUSUAL;
      const special = text[end] === escaper || text[end] === '\n';
      if (special) isVerbatim = false;
      if (text[end] === escaper && text[end + 1] !== '\n') end++;
      else if (special && text[end] === '\n') {
        const next = this.#skipSpaces(end + 1);
        if (text[next] !== '\n' && next - end - 1 <= parent) throw UNUSUAL;
      }
    }
    const value = text.slice(this.#at + 1, end);
    if (GO_YAML_ONLY.test(value)) throw UNUSUAL;
    this.#finishLine(end + 1);
    if (isVerbatim || !wanted) return value;
    const type = quote === '"' ? 'double-quoted-scalar' : 'single-quoted-scalar';
    return textOf({ ...PLACE, type, source: quote + value + quote });
  }

  #plain(parent: number, wanted: Wanted | undefined): Json {
    if (!this.#match(PLAIN)) throw UNUSUAL;
    const start = this.#at;
    const source = this.#plainLine();
    if (this.#column <= parent) {
      if (DISPUTED.test(source) && !AGREED_NUMBER.test(source)) this.#respell(start, source);
      return wanted ? resolvePlain(source) : null;
    }
    let end = start + source.length;
    while (this.#column > parent) {
      if (this.text.slice(end, this.#at).includes('#')) throw UNUSUAL;
      end = this.#at + this.#plainLine().length;
    }
    return wanted ? textOf({ ...PLACE, type: 'scalar', source: this.text.slice(start, end) }) : null;
  }

  #plainLine(): string {
    const next = this.#lineAfter(this.#at);
    const line = this.text.slice(this.#at, next - 1);
    let end = line.search(PLAIN_END);
    if (end < 0) end = line.length;
    else if (line[end] !== ' ') throw UNUSUAL;
    while (line.charCodeAt(end - 1) === SPACE) end--;
    this.#enterLine(next);
    return line.slice(0, end);
  }

  #respell(start: number, source: string): void {
    const value = resolvePlain(source);
    if (typeof value === 'number' && !Number.isFinite(value)) throw UNUSUAL;
    this.#respelled += this.text.slice(this.#copied, start) + writeYaml(value).slice(0, -1);
    this.#copied = start + source.length;
  }

  #blockScalar(parent: number, wanted: Wanted | undefined): Json {
    BLOCK_HEADER.lastIndex = this.#at;
    const header = BLOCK_HEADER.exec(this.text);
    if (!header) throw UNUSUAL;
    let indent = header[2] ? parent + Number(header[2]) : undefined;
    const start = BLOCK_HEADER.lastIndex;
    let line = start;
    while (line < this.text.length) {
      const first = this.#skipSpaces(line);
      if (this.text.charCodeAt(first) !== NEWLINE) {
        indent ??= Math.max(first - line, parent + 1);
        if (first - line < indent) break;
      }
      line = this.#lineAfter(first);
    }
    this.#enterLine(line);
    return wanted ? blockScalarText(header[1] as string, parent, this.text.slice(start, line), refuse) : null;
  }
}

export interface Scanned extends ResourceText {
  /** The fields that a `Summary` is made of, and `items`. Null for an empty document. */
  header: JsonObject | null;
}

/**
 * Reads the header of one document, which ends in a newline, much faster than a parser can. Scalars such as `0644`
 * and `yes` are respelled, so that every YAML reader takes them as Kubernetes does.
 * Returns undefined for all but ordinary block YAML: anchors, tags, duplicate keys and most flow style.
 */
export function scanDocument(text: string, wanted = HEADER): Scanned | undefined {
  if (text.includes('\r') || !text.endsWith('\n')) return undefined;
  try {
    return new Scanner(text).document(wanted);
  } catch (error) {
    if (error === UNUSUAL) return undefined;
    throw error;
  }
}

/** All of such a document, as `readForeignYaml` gives it, in a tenth of the time. */
export const scanBody = (text: string) => scanDocument(text, EVERYTHING)?.header ?? undefined;
