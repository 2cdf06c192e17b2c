import { NylError } from '../../model/errors.js';
import { type Builtin, strict } from '../runtime/builtin.js';
import { mismatch, type Plain, truthy } from '../runtime/data.js';
import { fixed } from '../runtime/format-spec.js';
import { MAX_INTEGER_BITS } from '../runtime/limits.js';
import { asInteger, asNumber, float, integer, isFloat, numberOf, scaled, truncated } from '../runtime/numbers.js';
import { signed } from '../runtime/operators.js';
import { spend } from '../runtime/progress.js';

const PREFIXES: Record<string, number> = { '0x': 16, '0o': 8, '0b': 2 };

/** Python's `int(text, base)`. */
function parseInteger(text: string, base: number): number | bigint | undefined {
  if (text.length > MAX_INTEGER_BITS) return undefined;
  spend(text.length + text.length ** 2 / 256);
  const [, sign, body = ''] = /^([-+]?)([\da-z]+(?:_[\da-z]+)*)$/.exec(text.trim().toLowerCase()) ?? [];
  const prefixed = PREFIXES[body.slice(0, 2)];
  const radix = base === 0 ? (prefixed ?? 10) : base;
  const digits = [...(prefixed === radix ? body.slice(2) : body).replaceAll('_', '')].map((char) =>
    Number.parseInt(char, radix),
  );
  if (digits.length === 0 || digits.some(Number.isNaN)) return undefined;
  const size = digits.reduce((total, digit) => total * BigInt(radix) + BigInt(digit), 0n);
  return integer(sign === '-' ? -size : size);
}

/** Python's `float(value)`. */
function toFloat(value: Plain): number | undefined {
  const number = numberOf(value);
  if (number !== undefined) return Number(number);
  if (typeof value !== 'string') return undefined;
  const text = value
    .trim()
    .toLowerCase()
    .replace(/(?<=\d)_(?=\d)/g, '');
  if (!/^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$/.test(text)) return undefined;
  return Number(text.replace(/inf.*/, 'Infinity'));
}

function int(value: Plain, fallback: Plain = 0, base: Plain = 10): Plain {
  const exact = typeof value === 'string' ? parseInteger(value, asInteger(base)) : undefined;
  const number = exact ?? numberOf(value) ?? toFloat(value);
  return number === undefined || (typeof number === 'number' && !Number.isFinite(number))
    ? fallback
    : truncated(number);
}

function round(value: Plain, precision: Plain = 0, method: Plain = 'common'): Plain {
  const [number, places] = [asNumber(value), asInteger(precision)];
  if (method === 'ceil' || method === 'floor') {
    const scale = Number(`1e${places}`);
    return float(Number(truncated(Math[method](Number(number) * scale))) / scale);
  }
  if (method !== 'common') throw new NylError('round has no such method', { hint: 'use "common", "ceil" or "floor"' });
  if (typeof number === 'number' && !Number.isFinite(number)) return value;
  const sign = number < 0 || Object.is(number, -0) ? '-' : '';
  if (isFloat(value)) return float(Number(`${sign}${scaled(number, places)}e${-places}`));
  return places >= 0 ? number : integer(BigInt(`${sign}${scaled(number, places)}`) * 10n ** BigInt(-places));
}

function filesizeformat(value: Plain, binary: Plain = false): string {
  const bytes = toFloat(value);
  if (bytes === undefined || !Number.isFinite(bytes)) throw mismatch('a number', value);
  const [base, prefixes, unit] = truthy(binary) ? [1024, 'KMGTPEZY', 'iB'] : [1000, 'kMGTPEZY', 'B'];
  if (bytes < base) return bytes === 1 ? '1 Byte' : `${truncated(bytes)} Bytes`;
  let index = 0;
  while (index < prefixes.length - 1 && bytes >= base ** (index + 2)) index++;
  return `${fixed((base * bytes) / base ** (index + 2), 1)} ${prefixes[index]}${unit}`;
}

export const NUMBER_FILTERS: Record<string, Builtin> = {
  abs: strict('', (value) =>
    isFloat(value) ? float(Math.abs(Number(asNumber(value)))) : signed(asNumber(value) < 0 ? '-' : '+', value),
  ),
  filesizeformat: strict('binary?', filesizeformat),
  float: strict('default?', (value, fallback = float(0)) => {
    const number = toFloat(value);
    return number === undefined ? fallback : float(number);
  }),
  int: strict('default? base?', int),
  round: strict('precision? method?', round),
};
