import { type JsonObject, stringifyJson } from './json.js';
import { memo, once } from './memo.js';

/**
 * `node:crypto` loads on the first call, since a render without charts or secrets never needs it.
 * `require` goes through bin/nyl.js, which lets Node use its bytecode. `process.getBuiltinModule` would not.
 */
export const nodeCrypto = once((): typeof import('node:crypto') => require('node:crypto'));

export const createSha256 = () => nodeCrypto().createHash('sha256');

/** In hexadecimal. */
export const sha256 = (content: string | Uint8Array): string => createSha256().update(content).digest('hex');

/** 128 bits of SHA-256. A digest of a manifest lets a weak secret be guessed, so it is stored only in a Secret. */
export function digestOf(value: unknown): string {
  return sha256(stringifyJson(value)).slice(0, 32);
}

const bodyDigests = new WeakMap<JsonObject, string>();

/** The same for a manifest, which never changes and is asked for several times. */
export const bodyDigest = (body: JsonObject) => memo(bodyDigests, body, () => digestOf(body));
