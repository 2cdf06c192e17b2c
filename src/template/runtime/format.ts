import { NylError } from '../../model/errors.js';
import type { Plain } from './data.js';

export function percentFormat(_template: string, _values: Plain): string {
  throw new NylError('"%" on a string is not implemented', { hint: 'join the parts with "~"' });
}
