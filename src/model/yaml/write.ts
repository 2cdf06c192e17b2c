import { stringify } from 'yaml';
import type { Json } from '../json.js';
import { unicodeEscape } from '../text.js';
import { SpelledNumber, type Value } from '../value.js';
import { resolvePlain } from './scalars.js';

const WORDS = /^[\w/][\w./=@+: -]*$/;
const LOOSE_SIGN = /[: ](?![\w/])/;
// Numbers, dates and times in any YAML version, merge keys and document markers.
const AMBIGUOUS = /^(?:[-+.]?\d[\w.:+ -]*(?<![MGKTP]i|\dm)|[-+._\d]+|[-+.\d]*[eE][-+]?\d+|=|<<|(?:---|\.\.\.).*)$/;
// go-yaml rejects these, or reads them as line breaks, unless they are escaped.
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
const DECIMAL = /^-?(0|[1-9]\d*)\.\d+$/;
const MAX_IMPLICIT_KEY = 1000;

function quoted(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, unicodeEscape);
}

/** A string as it follows `- `. The lines of a block scalar are indented by two spaces. */
function styled(text: string): string {
  if (resolvePlain(text) !== text || AMBIGUOUS.test(text)) return quoted(text);
  if (WORDS.test(text) && !LOOSE_SIGN.test(text)) return text;
  if (text.search(UNPRINTABLE) >= 0 || /^\s*$|^\n*[\t ]|\n[\t ]+\n*$/.test(text)) return quoted(text);
  const written = stringify([text], { lineWidth: 0, blockQuote: 'literal' }).slice(2, -1);
  return written.startsWith('"') ? quoted(text) : written;
}

/** A scalar, or an empty list or map. */
function leaf(value: Json | Value, indent: string): string {
  // Every reader takes `1.10` alike, which cannot be said of `0644` or `1e3`.
  if (value instanceof SpelledNumber) return DECIMAL.test(value.spelling) ? value.spelling : leaf(value.value, indent);
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? '[]' : '{}';
  // YAML 1.1 wants a point in a number with an exponent.
  if (typeof value !== 'string') return String(value).replace(/^(-?\d+)e/, '$1.0e');
  const text = styled(value);
  return indent && text.startsWith('|') ? text.replace(/\n(?=[^\n])/g, `\n${indent}`) : text;
}

// The same few field names make up most of every manifest.
const styledKeys = new Map<string, string>();
const MAX_STYLED_KEYS = 10_000;

function key(name: string, indent: string): string {
  let text = styledKeys.get(name);
  if (text === undefined) {
    text = name.includes('\n') ? quoted(name) : styled(name);
    if (styledKeys.size < MAX_STYLED_KEYS) styledKeys.set(name, text);
  }
  return text.length > MAX_IMPLICIT_KEY ? `? ${text}\n${indent}` : text;
}

type Collection = Exclude<Extract<Json | Value, object>, SpelledNumber>;

/** The lines of `value`. The first continues `lead`, which ends at the column of `indent`. */
function linesOf(value: Collection, lead: string, indent: string): string {
  const deeper = `${indent}  `;
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) {
      const dash = `${text ? indent : lead}- `;
      text += isFilled(item) ? linesOf(item, dash, deeper) : `${dash}${leaf(item, indent)}\n`;
    }
    return text;
  }
  const isMap = value instanceof Map;
  for (const name of isMap ? value.keys() : Object.keys(value)) {
    const item = (isMap ? value.get(name) : value[name]) ?? null;
    const rest = isFilled(item) ? `:\n${linesOf(item, deeper, deeper)}` : `: ${leaf(item, indent)}\n`;
    text += (text ? indent : lead) + key(name, indent) + rest;
  }
  return text;
}

function isFilled(value: Json | Value): value is Collection {
  if (typeof value !== 'object' || value === null || value instanceof SpelledNumber) return false;
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  for (const _ in value) return true;
  return false;
}

/**
 * One document that Kubernetes, Helm and other YAML readers all read back as `value`.
 * The `yaml` library styles the strings; the block layout is done here, because its document model is the larger
 * part of a big render.
 */
export function writeYaml(value: Json | Value): string {
  return isFilled(value) ? linesOf(value, '', '') : `${leaf(value, '')}\n`;
}
