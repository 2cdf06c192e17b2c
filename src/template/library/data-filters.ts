import { decodeBase64Text } from '../../model/base64-text.js';
import { sha256 } from '../../model/digest.js';
import { NylError } from '../../model/errors.js';
import { toBase64 } from '../../model/text.js';
import { isUnknown, STUB, type Value } from '../../model/value.js';
import { readYaml, type YamlDocument } from '../../model/yaml/read.js';
import { writeYaml } from '../../model/yaml/write.js';
import { readOutput, spendParse } from '../output/documents.js';
import { indent, safe } from '../output/layout.js';
import { isSource, isText, piecesOf, sourcePiece, spelled, textOf } from '../output/markup.js';
import { type Builtin, raw, strict, variadic } from '../runtime/builtin.js';
import {
  asDict,
  asString,
  type Data,
  type Dict,
  defined,
  type Keywords,
  Markup,
  missingValue,
  type Plain,
  plain,
  truthy,
  Undefined,
} from '../runtime/data.js';
import { asInteger } from '../runtime/numbers.js';
import { holds } from '../runtime/operators.js';
import { here, spend } from '../runtime/progress.js';
import { traced } from '../runtime/secret-trace.js';
import { joined, repeated, str, toValue } from '../runtime/text.js';
import { errorAt } from '../syntax/site.js';
import { writeJson } from './json.js';

/** A scalar as text. Python's spelling of null, a list or a map is never what a manifest should get. */
function scalarText(data: Data): string {
  const value = plain(data);
  return typeof value === 'string' ? value : textOf({ value: toValue(value), site: here() });
}

function textOrMarkup(data: Data): string | Markup {
  const value = defined(data);
  return value instanceof Markup ? value : scalarText(value);
}

function padding(width: Data): string {
  const value = plain(width);
  return typeof value === 'string' ? value : repeated(' ', asInteger(value));
}

function endsWithNewline(value: Value | undefined): boolean {
  if (Array.isArray(value) || value instanceof Map) return endsWithNewline([...value.values()].at(-1));
  return typeof value === 'string' && value.endsWith('\n');
}

function charactersIn(value: Value): number {
  if (typeof value === 'string') return value.length;
  return Array.isArray(value) || value instanceof Map
    ? [...value.values()].reduce<number>((sum, item) => sum + charactersIn(item), 0)
    : 0;
}

function toyaml(data: Data): Markup {
  const value = toValue(data);
  spend(charactersIn(value) * 2);
  const text = writeYaml(value);
  // The last line break is dropped, unless it belongs to a block scalar.
  return spelled(value, endsWithNewline(value) ? text : text.slice(0, -1), { role: 'yaml' });
}

function tojson(data: Data, width: Data = null): Markup {
  return spelled(toValue(data), writeJson(plain(data), width === null ? undefined : padding(width)));
}

function quote(data: Data): Markup {
  const text = scalarText(data);
  return spelled(text, JSON.stringify(text));
}

function onlyDocument(documents: YamlDocument[]): Value {
  const values = documents.map(({ value }) => value).filter((value) => value !== null);
  if (values.length > 1) throw new NylError('this text holds several YAML documents', { hint: 'split it first' });
  return values[0] ?? null;
}

/** Parsers quote what they stop at, so their messages are left out. */
function parsed(format: string, text: string, check?: (text: string) => void): Value {
  spendParse(text);
  let documents: YamlDocument[];
  try {
    check?.(text);
    documents = readYaml(text, '');
  } catch (error) {
    const line = error instanceof NylError ? ` (line ${error.location?.line})` : '';
    throw new NylError(`this text is not valid ${format}${line}`, { hint: 'check the value that is passed in' });
  }
  return onlyDocument(documents);
}

function fromyaml(data: Data): Value {
  if (data instanceof Markup) return onlyDocument(readOutput(data.output));
  return isUnknown(data) ? STUB : parsed('YAML', asString(data));
}

const b64decode = (data: Plain) => decodeBase64Text(asString(data));

/** A checksum is often taken of a whole captured manifest, so lists and maps in it are hashed as JSON. */
function checksum(data: Data): string {
  const parts =
    data instanceof Markup && !hasText(data)
      ? piecesOf(data.output).map((piece) => (isSource(piece) ? piece.text : writeJson(piece.value, undefined)))
      : [scalarText(data)];
  const text = joined(parts, '');
  return isUnknown(text) ? STUB : sha256(text);
}

function hasText({ output }: Markup): boolean {
  return piecesOf(output).every((piece) => isSource(piece) || piece.spelling !== undefined || isText(piece.value));
}

function merged(base: Dict, layer: Dict): Dict {
  spend(2 * (base.size + layer.size) + 8);
  const result = new Map(base);
  for (const [key, value] of layer) {
    const earlier = result.get(key);
    result.set(key, earlier instanceof Map && value instanceof Map ? merged(earlier, value) : value);
  }
  return result;
}

function merge(subject: Data, layers: Data[], keywords: Keywords): Data {
  if (keywords.size > 0) throw new NylError('merge takes no named arguments', { hint: 'pass it maps' });
  return isUnknown(subject) ? STUB : [subject, ...layers].map(asDict).reduce(merged, new Map());
}

function required(value: Data, message?: Data): Data {
  const missing = value instanceof Undefined || value === null || (value instanceof Markup ? value.text : value) === '';
  if (!missing) return value;
  if (message === undefined && value instanceof Undefined) throw value.error();
  throw missingValue(
    message === undefined
      ? errorAt(here(), 'this value is required')
      : errorAt(here(), traced([message], str(message))),
    value,
  );
}

function nindent(subject: Data, width: Data): Markup {
  const indented = indent(textOrMarkup(subject), { pad: padding(width), first: true, blank: false });
  return new Markup([sourcePiece('\n'), indented], () => `\n${indented.text}`);
}

const fallback = raw('default_value? boolean?', (value, other = '', boolean = false) =>
  value instanceof Undefined || (truthy(boolean) && !holds(value)) ? other : value,
);

/** The filters that put data into YAML, or take it out of text. */
export const DATA_FILTERS: Record<string, Builtin> = {
  default: fallback,
  d: fallback,
  required: raw('message?', required),
  merge: variadic(merge),
  toyaml: raw('', toyaml),
  tojson: raw('indent?', tojson),
  quote: raw('', quote),
  fromyaml: raw('', fromyaml),
  // JSON is YAML too, and that reader keeps the order of keys, big integers and the spelling of numbers.
  fromjson: strict('', (text) => parsed('JSON', asString(text), JSON.parse)),
  b64encode: strict('', (value) => toBase64(scalarText(value))),
  b64decode: strict('', b64decode),
  sha256: raw('', checksum),
  safe: raw('', (value) => (typeof value === 'string' || value instanceof Markup ? safe(value) : defined(value))),
  indent: raw('width? first? blank?', (subject, width = 4, first = false, blank = false) =>
    indent(textOrMarkup(subject), { pad: padding(width), first: truthy(first), blank: truthy(blank) }),
  ),
  nindent: raw('width', nindent),
};
