import { exactInteger } from '../json.js';

// Kubernetes reads YAML with go-yaml v2, which follows neither YAML 1.1 nor 1.2.
const words = (list: string, value: boolean | number | null) => list.split(' ').map((word) => [word, value] as const);
const WORDS = new Map([
  ...words('y Y yes Yes YES true True TRUE on On ON', true),
  ...words('n N no No NO false False FALSE off Off OFF', false),
  ...words(' ~ null Null NULL', null),
  ...words('.nan .NaN .NAN', Number.NaN),
  ...words('.inf .Inf .INF +.inf +.Inf +.INF', Number.POSITIVE_INFINITY),
  ...words('-.inf -.Inf -.INF', Number.NEGATIVE_INFINITY),
]);
/** Most numbers have this form, and are small enough to need no bigint. */
const SMALL_DECIMAL = /^[1-9]\d{0,14}$/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;

function toInteger(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text.replace(/^0b([-+])/, '$10b')) ?? [];
  if (digits === undefined) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  const limit = sign === '' ? 2n ** 64n - 1n : sign === '-' ? 2n ** 63n : 2n ** 63n - 1n;
  return size > limit ? undefined : exactInteger(sign === '-' ? -size : size);
}

/** What Kubernetes makes of an unquoted scalar. */
export function resolvePlain(source: string): null | boolean | number | bigint | string {
  const word = WORDS.get(source);
  if (word !== undefined) return word;
  if (SMALL_DECIMAL.test(source)) return Number(source);
  if (!/^[-+\d]/.test(source) && !FRACTION.test(source)) return source;
  const text = source.replaceAll('_', '');
  return toInteger(text) ?? (FLOAT.test(text) && Number.isFinite(Number(text)) ? Number(text) : source);
}
