import { isUnknown, STUB } from '../../model/value.js';
import { lookup } from './access.js';
import { type Data, type Plain, plain, Tuple } from './data.js';
import { badFormat, formatNumber, formatText, formatValue, type Spec } from './format-spec.js';
import { asInteger, asNumber, truncated } from './numbers.js';
import { spend, spendText } from './progress.js';
import { repr, str } from './text.js';

const CONVERSION = /%(?:\(([^()]*)\))?([-+ #0]*)(\*|\d+)?(?:\.(\*|\d*))?[hlL]?(.?)/gs;

function convert(value: Plain, type: string, flags: string, width: number, precision: number | undefined): string {
  const left = flags.includes('-') || width < 0;
  const spec: Spec = { width: Math.abs(width), precision, align: left ? '<' : '>' };
  if (type === 's' || type === 'r') return formatText(type === 's' ? str(value) : repr(value), spec);
  if (!/[diuoxXeEfFgG]/.test(type))
    throw badFormat('a "%" is followed by no known conversion; write "%%" for the sign');
  if (isUnknown(value)) return STUB;
  const decimal = 'diu'.includes(type);
  return formatNumber(decimal ? truncated(asNumber(value)) : value, {
    ...spec,
    ...(flags.includes('0') && !left && { fill: '0', align: '=' }),
    sign: ['+', ' '].find((sign) => flags.includes(sign)),
    alternate: flags.includes('#'),
    type: decimal ? 'd' : type,
  });
}

/** Python's `template % values`. */
export function percentFormat(template: string, values: Plain): string {
  const queue = values instanceof Tuple ? values : [values];
  let taken = 0;
  const next = () => {
    if (taken < queue.length) return plain(queue[taken++] as Data);
    if (isUnknown(values)) return STUB;
    throw badFormat('it has more conversions than values');
  };
  const size = (text: string) => (text === '*' ? asInteger(next()) : Number(text));
  const text = template.replace(CONVERSION, (whole, key, flags, width = '0', precision, type) => {
    spend(10);
    if (whole === '%%') return '%';
    const sizes = [size(width), precision === undefined ? undefined : Math.max(0, size(precision))] as const;
    return convert(
      key === undefined ? next() : plain(lookup(values, key, 'a name in this format')),
      type,
      flags,
      ...sizes,
    );
  });
  const mayGoUnused = values instanceof Map || (Array.isArray(values) && !(values instanceof Tuple));
  if (taken < queue.length && !mayGoUnused) throw badFormat('it has fewer conversions than values');
  return text;
}

const FIELD = /\{\{|\}\}|\{([^{}!:]*)(?:!([^{}]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;
const FIELD_NAME = /^([^.[]*)((?:\.[^.[]+|\[[^\]]+\])*)$/;

/** Python's `template.format(…)`. */
export function braceFormat(template: string, args: Data[], named: ReadonlyMap<Data, Data>): string {
  let automatic = 0;
  let numbered = false;
  const field = (name: string): Plain => {
    const [, first, steps = ''] = FIELD_NAME.exec(name) ?? [];
    if (first === undefined) throw badFormat('a field has an invalid name');
    const index = first === '' ? automatic++ : /^\d+$/.test(first) ? Number(first) : undefined;
    numbered ||= first !== '' && index !== undefined;
    if (numbered && automatic > 0) throw badFormat('it mixes "{}" with numbered fields');
    let value = index === undefined ? named.get(first) : args[index];
    if (value === undefined) throw badFormat('a field has no value');
    for (const [, attribute, key = ''] of steps.matchAll(/\.([^.[]+)|\[([^\]]+)\]/g)) {
      value = lookup(value, attribute ?? (/^\d+$/.test(key) ? Number(key) : key), 'a field of this format');
    }
    return plain(value);
  };
  const expand = (text: string): string =>
    text.replace(FIELD, (whole, name, conversion, spec = '') => {
      spend(10);
      if (whole === '{{' || whole === '}}') return whole.slice(1);
      if (name === undefined) throw badFormat('a brace has no partner; double it to print it');
      if (conversion !== undefined && !'rs'.includes(conversion)) throw badFormat('"!" takes "r" or "s"');
      const value = field(name);
      const layout = expand(spec);
      if (layout !== '' && [value, layout].some(isUnknown)) return STUB;
      const result = formatValue(conversion === 'r' ? repr(value) : conversion ? str(value) : value, layout);
      spendText(result.length);
      return result;
    });
  return expand(template);
}
