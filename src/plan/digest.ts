import { sha256 } from '../model/digest.js';
import { stringifyJson } from '../model/json.js';

/** 128 bits of SHA-256. A digest of a manifest lets a weak secret be guessed, so it is stored only in a Secret. */
export function digestOf(value: unknown): string {
  return sha256(stringifyJson(value)).slice(0, 32);
}
