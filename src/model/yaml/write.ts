import { stringify } from 'yaml';
import type { Json } from '../json.js';
import { SpelledNumber, type Value } from '../value.js';
import { resolvePlain } from './scalars.js';

const WORD = /^[A-Za-z_/](?:[\w./=@+-]|:(?=[\w/]))*$/;
// Numbers, dates and times in any YAML version, merge keys and document markers.
const AMBIGUOUS = /^(?:[-+.]?\d[\w.:+ -]*(?<![MGKTP]i|\dm)|[-+._\d]+|[-+.\d]*[eE][-+]?\d+|=|<<|(?:---|\.\.\.).*)$/;
// go-yaml rejects these, or reads them as line breaks, unless they are escaped.
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
const MAX_IMPLICIT_KEY = 1000;

function quoted(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A string as it follows `- `. The lines of a block scalar are indented by two spaces. */
function styled(text: string): string {
  if (resolvePlain(text) !== text || AMBIGUOUS.test(text)) return quoted(text);
  if (WORD.test(text)) return text;
  if (text.search(UNPRINTABLE) >= 0 || /^\s*$|^\n*[\t ]|\n[\t ]+\n*$/.test(text)) return quoted(text);
  const written = stringify([text], { lineWidth: 0, blockQuote: 'literal' }).slice(2, -1);
  return written.startsWith('"') ? quoted(text) : written;
}

function scalar(value: Exclude<Value, object> | SpelledNumber, indent: string): string {
  if (value instanceof SpelledNumber) return scalar(value.value, indent);
  // YAML 1.1 wants a point in a number with an exponent.
  if (typeof value !== 'string') return String(value).replace(/^(-?\d+)e/, '$1.0e');
  const text = styled(value);
  return indent && text.startsWith('|') ? text.replace(/\n(?=[^\n])/g, `\n${indent}`) : text;
}

function key(name: string, indent: string): string {
  const text = name.includes('\n') ? quoted(name) : styled(name);
  return text.length > MAX_IMPLICIT_KEY ? `? ${text}\n${indent}` : text;
}

/** `value` from the cursor to the end of its last line. Its later lines start at `indent`. */
function collection(value: object, indent: string): string {
  const deeper = `${indent}  `;
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) {
      text += `${text && indent}- ${isCollection(item) ? collection(item, deeper) : `${scalar(item, indent)}\n`}`;
    }
    return text || '[]\n';
  }
  for (const [name, item] of value instanceof Map ? value : Object.entries(value)) {
    text += `${text && indent}${key(name, indent)}:`;
    if (!isCollection(item)) text += ` ${scalar(item, indent)}\n`;
    else text += (isEmpty(item) ? ' ' : `\n${deeper}`) + collection(item, deeper);
  }
  return text || '{}\n';
}

function isCollection(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !(value instanceof SpelledNumber);
}

function isEmpty(value: object): boolean {
  if (value instanceof Map) return value.size === 0;
  for (const _ in value) return false;
  return true;
}

/**
 * One document that Kubernetes, Helm and other YAML readers all read back as `value`.
 * The `yaml` library styles the strings; the block layout is done here, because its document model is the larger
 * part of a big render.
 */
export function writeYaml(value: Json | Value): string {
  return isCollection(value) ? collection(value, '') : `${scalar(value, '')}\n`;
}
