import { NylError } from '../../model/errors.js';
import { mismatch, type Plain } from './data.js';
import { asNumber, floatText, isFloat, scaled } from './numbers.js';
import { codePoints, repeated, sliceText, str } from './text.js';

/** How one value is laid out: Python's format specification, which `%` conversions are translated into. */
export interface Spec {
  fill?: string;
  align?: string;
  sign?: string;
  alternate?: boolean;
  width?: number;
  grouping?: string;
  precision?: number;
  type?: string;
}

export function badFormat(problem: string): NylError {
  return new NylError(`invalid format: ${problem}`, { hint: 'formats follow the rules of Python' });
}

function padded(head: string, body: string, { fill = ' ', width = 0 }: Spec, align: string): string {
  const missing = width - head.length - codePoints(body).length;
  if (align === '=') return head + repeated(fill, missing) + body;
  const left = { '<': 0, '^': Math.floor(missing / 2) }[align] ?? missing;
  return repeated(fill, left) + head + body + repeated(fill, missing - left);
}

export function formatText(text: string, spec: Spec): string {
  return padded('', sliceText(text, 0, spec.precision), spec, spec.align ?? '<');
}

export function fixed(size: number | bigint, places: number): string {
  const digits = String(scaled(size, places)).padStart(places + 1, '0');
  return places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** The first `places + 1` digits of `size`, and the power of ten of the first. */
function significant(size: number, places: number): [digits: string, exponent: number] {
  const exponent = Number(size.toExponential(100).split('e')[1]);
  const digits = String(scaled(size, places - exponent)).padStart(places + 1, '0');
  return digits.length > places + 1 ? [digits.slice(0, -1), exponent + 1] : [digits, exponent];
}

function scientific(size: number, places: number): string {
  const [digits, exponent] = significant(size, places);
  const power = String(Math.abs(exponent)).padStart(2, '0');
  return `${digits[0]}${places > 0 ? '.' : ''}${digits.slice(1)}e${exponent < 0 ? '-' : '+'}${power}`;
}

/** Type `g`. With no type, a number that is not scientific keeps one decimal. */
function general(size: number, precision: number, untyped: boolean): string {
  const [, exponent] = significant(size, precision - 1);
  const plainly = exponent >= -4 && exponent < precision - Number(untyped);
  const full = plainly ? fixed(size, precision - 1 - exponent) : scientific(size, precision - 1);
  const text = full.includes('.') ? full.replace(/\.?0*(?=e|$)/, '') : full;
  return untyped && /^\d+$/.test(text) ? `${text}.0` : text;
}

function floatDigits(size: number, { type, precision, alternate }: Spec): string {
  if (alternate) throw badFormat('"#" is not implemented for floats');
  if (!Number.isFinite(size) || (type === undefined && precision === undefined)) return floatText(size);
  const places = precision ?? 6;
  if (type === 'f' || type === 'F') return fixed(size, places);
  if (type === 'e' || type === 'E') return scientific(size, places);
  return type === '%' ? `${fixed(size * 100, places)}%` : general(size, places || 1, type === undefined);
}

const RADIXES: Record<string, number> = { d: 10, b: 2, o: 8, x: 16, X: 16 };

function grouped(body: string, { grouping, fill, align, width = 0 }: Spec, head: string, radix = 10): string {
  if (!grouping) return body;
  const size = radix === 10 ? 3 : 4;
  const end = radix === 10 ? body.search(/\D|$/) : body.length;
  // Zeros that pad the number are grouped with it.
  const room = fill === '0' && align === '=' ? width - head.length - (body.length - end) : 0;
  const digits = repeated('0', room - Math.floor((room - 1) / (size + 1)) - end) + body.slice(0, end);
  const first = digits.length % size || size;
  return (
    digits.slice(0, first) +
    digits.slice(first).replace(new RegExp(`.{${size}}`, 'g'), `${grouping}$&`) +
    body.slice(end)
  );
}

/** For an integer, `precision` is the least number of digits, as in a `%` conversion. */
export function formatNumber(value: Plain, spec: Spec): string {
  const number = asNumber(value);
  const { type = isFloat(value) ? '' : 'd' } = spec;
  const radix = RADIXES[type];
  if (radix ? isFloat(value) : !/^[eEfFgG%]?$/.test(type)) throw badFormat('its type does not suit this number');
  const negative = number < 0 || Object.is(number, -0);
  const size = negative ? -number : number;
  const sign = negative ? '-' : (spec.sign ?? '').replace('-', '');
  const head = sign + (spec.alternate && radix && radix !== 10 ? `0${type}` : '');
  const whole = radix && size.toString(radix);
  const digits = whole ? repeated('0', (spec.precision ?? 0) - whole.length) + whole : floatDigits(Number(size), spec);
  const body = grouped(/[A-Z]/.test(type) ? digits.toUpperCase() : digits, spec, head, radix);
  return padded(head, body, spec, spec.align ?? '>');
}

const SPEC = /^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d+)?([,_])?(?:\.(\d+))?([a-zA-Z%])?$/su;

/** Python's `format(value, text)`. */
export function formatValue(value: Plain, text: string): string {
  if (text === '') return str(value);
  const [whole, fill, align, sign, alternate, zero, width, grouping, precision, type] = SPEC.exec(text) ?? [];
  if (whole === undefined) throw badFormat('this is no format specification');
  const sizes = { width: Number(width ?? 0), precision: precision === undefined ? undefined : Number(precision) };
  const spec = { ...sizes, fill: fill ?? zero, align, sign, alternate: alternate !== undefined, grouping, type };
  if (typeof value === 'string') {
    if (type !== undefined && type !== 's') throw mismatch('a number', value);
    if (sign || alternate || grouping || align === '=') throw badFormat('this specification is for numbers');
    return formatText(value, spec);
  }
  const isWhole = type === undefined ? !isFloat(value) : type in RADIXES;
  if (isWhole && precision !== undefined) throw badFormat('an integer has no precision');
  if (grouping === ',' && /[boxX]/.test(type ?? '')) throw badFormat('only decimal numbers are grouped with ","');
  return formatNumber(value, { ...spec, align: align ?? (zero && '=') });
}
