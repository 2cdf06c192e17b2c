import { NylError } from '../../model/errors.js';
import { MASK, type Redactor } from '../../model/redactor.js';
import { locate } from '../syntax/site.js';
import { type Data, Markup } from './data.js';
import { type Derivation, derivations, here, spend } from './progress.js';

// Filters can change a secret until the redactor no longer finds it. They note what they make from what, and at the
// end of the render the redactor is told of the new forms.

// Shorter parts of a long secret, such as a port or a scheme, would mask ordinary words all over the output.
const SHORTEST_PART = 6;
// A further round is needed only when derived text was put into other text, and that was changed again.
const ROUNDS = 8;
const SEPARATOR = '\0\uffff\0';

/** An error whose message the template wrote, and may have made from a secret. */
export class Refusal extends NylError {
  constructor(message: string) {
    super(message, { location: locate(here()) });
  }
}

function stringsIn(value: Data): string[] {
  if (typeof value === 'string') return [value];
  return Array.isArray(value) || value instanceof Map ? [...value.values()].flatMap(stringsIn) : [];
}

/** The redactor's time grows with the number of secrets for each call, so all texts go through it as one. */
function maskedForms(redactor: Redactor, texts: string[]): Map<string, string> {
  const distinct = [...new Set(texts)];
  const masked = redactor.redact(distinct.join(SEPARATOR)).split(SEPARATOR);
  const isAligned = masked.length === distinct.length;
  return new Map(distinct.map((text, index) => [text, isAligned ? (masked[index] as string) : redactor.redact(text)]));
}

const masksIn = (text: string) => text.split(MASK).length - 1;

export function noteDerived<T extends Data>(from: Data, result: T): T {
  if (typeof from !== 'string' && !(from instanceof Markup)) return result;
  for (const made of stringsIn(result)) {
    const original = typeof from === 'string' ? from : from.text;
    if (made === original || made.length < Math.min(SHORTEST_PART, original.length >> 1)) continue;
    // A note takes more memory than a step of any other kind.
    spend(6);
    derivations().push({ original, made, whole: made === result });
  }
  return result;
}

function hiddenSecrets(redactor: Redactor, notes: Derivation[]): Set<string> {
  const masked = maskedForms(
    redactor,
    notes.flatMap(({ original, made }) => [original, made]),
  );
  const masks = new Map([...masked].map(([text, form]) => [text, masksIn(form)]));
  const hidden = new Set<string>();
  for (const { original, made, whole } of notes) {
    const before = hidden.has(original) ? 1 : (masks.get(original) ?? 0);
    const isFound = masked.get(made) === MASK || (masks.get(made) ?? 0) >= (whole ? before : 1);
    if (before === 0 || isFound || made.trim() === '') continue;
    if (hidden.has(original) || !masked.get(original)?.includes(made)) hidden.add(made);
  }
  return hidden;
}

export function registerDerived(redactor: Redactor): void {
  if (redactor.isEmpty || derivations().length === 0) return;
  for (let round = 0; round < ROUNDS; round++) {
    const hidden = hiddenSecrets(redactor, derivations());
    if (hidden.size === 0) return;
    redactor.add([...hidden]);
  }
}
