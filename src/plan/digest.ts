import { createHash } from 'node:crypto';
import { stringifyJson } from '../model/json.js';

/** 128 bits of SHA-256. A digest of a manifest lets a weak secret be guessed, so it is stored only in a Secret. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(stringifyJson(value)).digest('hex').slice(0, 32);
}
