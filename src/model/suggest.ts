import { distance } from 'fastest-levenshtein';

/** The known name that `name` most likely stands for, if any is close. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  const wanted = name.toLowerCase();
  let best: string | undefined;
  let bestCost = Math.max(2, Math.floor(name.length / 3)) + 1;
  for (const candidate of known) {
    const lower = candidate.toLowerCase();
    // A shared stem counts as close: `secrets` for `secretStores`.
    const sameStem = wanted.length > 3 && lower.length > 3 && (lower.startsWith(wanted) || wanted.startsWith(lower));
    const edits = distance(wanted, lower);
    const cost = sameStem ? Math.min(edits, 2) : edits;
    if (cost < bestCost && cost < wanted.length) [best, bestCost] = [candidate, cost];
  }
  return best;
}

/** A hint that names the nearest of `known`, if any is close. */
export function didYouMean(name: string, known: Iterable<string>): string | undefined {
  const close = nearest(name, known);
  return close === undefined ? undefined : `did you mean "${close}"?`;
}

const LISTED = 12;

/** A hint for an unknown name: the nearest known one, or else the choices. */
export function suggestion(name: string, known: Iterable<string>): string | undefined {
  const names = [...known];
  const guess = didYouMean(name, names);
  if (guess || names.length === 0) return guess;
  return `choose from: ${names.slice(0, LISTED).join(', ')}${names.length > LISTED ? ', …' : ''}`;
}
