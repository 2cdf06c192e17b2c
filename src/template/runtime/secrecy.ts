import type { Redactor } from '../../model/redactor.js';
import { type Data, Markup } from './data.js';

// Shorter parts of a secret, such as a port or a scheme, would mask ordinary words all over the output.
const SHORTEST_PART = 6;

function stringsIn(value: Data): string[] {
  if (typeof value === 'string') return [value];
  return Array.isArray(value) || value instanceof Map ? [...value.values()].flatMap(stringsIn) : [];
}

/** Tells the redactor of text that was made from a secret, and in which it would no longer find that secret. */
export function noteDerived(redactor: Redactor, from: Data, result: Data): void {
  if (redactor.isEmpty || result === from || (typeof from !== 'string' && !(from instanceof Markup))) return;
  const made = stringsIn(result);
  if (made.length === 0) return;
  const original = typeof from === 'string' ? from : from.text;
  const ordinary = redactor.redact(original);
  if (ordinary === original) return;
  const shortest = Math.min(SHORTEST_PART, original.length);
  redactor.add(
    made.filter((text) => text.length >= shortest && !ordinary.includes(text) && !redactor.holdsSecret(text)),
  );
}
