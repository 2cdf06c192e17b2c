import { parse, stringify } from 'lossless-json';

/** Data as the API server sees it. An integer that a double cannot hold is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Assigns without letting the key `__proto__` reach the prototype. */
export function setOwn(target: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

function follow(root: Json | undefined, path: Path): Json | undefined {
  let current = root;
  // An iterator would be slower, and this runs many times for each object.
  for (let index = 0; index < path.length; index++) {
    const step = path[index] as string | number;
    if (typeof current !== 'object' || current === null || !Object.hasOwn(current, step)) return undefined;
    current = (current as JsonObject)[step];
  }
  return current;
}

export function valueAt(root: Json | undefined, ...path: Path): Json | undefined {
  return follow(root, path);
}

export function stringAt(root: Json | undefined, ...path: Path): string | undefined {
  const found = follow(root, path);
  return typeof found === 'string' ? found : undefined;
}

export function objectsAt(root: Json | undefined, ...path: Path): JsonObject[] {
  const found = follow(root, path);
  return Array.isArray(found) ? found.filter(isObject) : [];
}

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function parseJson(text: string): Json {
  // The native parser is several times faster, and exact unless a number has 16 digits.
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return parse(text, null, (digits) =>
    /^-?\d+$/.test(digits) ? exactInteger(BigInt(digits)) : Number(digits),
  ) as Json;
}

/** Undefined for text that is not JSON. The parser's own message would quote the text, which may hold a secret. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    // The native writer refuses a bigint.
    return stringify(value, null, indent) as string;
  }
}

/** JSON as nyl prints and saves it: indented, with a final line break. */
export const formatJson = (value: unknown) => `${stringifyJson(value, 2)}\n`;
