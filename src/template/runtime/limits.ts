import { NylError } from '../../model/errors.js';

export const MAX_TOKENS = 1_000_000;
export const MAX_SYNTAX_DEPTH = 100;
/** Macros, includes and recursive loops inside one another. */
export const MAX_CALL_DEPTH = 500;
/** For one file. A step is one operation, one item of a list, or `CHARACTERS_PER_STEP` characters of text. */
export const MAX_STEPS = 20_000_000;
export const CHARACTERS_PER_STEP = 16;
export const STEPS_PER_PARSED_NODE = 30;
export const MAX_TEXT_LENGTH = 32 * 1024 * 1024;
export const MAX_LIST_LENGTH = 1_000_000;
export const MAX_INTEGER_BITS = 16_384;
export const MAX_REGEX_MILLISECONDS = 2000;

export function tooLarge(what: string, limit: number, unit: string): NylError {
  const hint = 'look for a loop or a size that runs away, or split the work over several files';
  return new NylError(`${what} is over the limit of ${limit.toLocaleString('en')} ${unit}`, { hint });
}
