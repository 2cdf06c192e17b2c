import { NylError } from './errors.js';
import { type Labels, parseSelector } from './label-selector.js';
import { suggestion } from './suggest.js';

/** Which applications to work on. All of them by default. With both `apps` and `selector`, one must match both. */
export interface Selection {
  /** Names or globs. */
  apps?: readonly string[];
  /** Labels, in kubectl's syntax. Each of several selectors adds what it matches. */
  selector?: string | readonly string[];
  /** Adds all that the chosen applications depend on. */
  withDependencies?: boolean;
}

export interface Selectable {
  name: string;
  /** Absent if they are not known. Then no selector matches, not even `!key`. */
  labels?: Labels;
  dependsOn: readonly string[];
}

const MAX_LISTED_LABELS = 12;

export const selectorsOf = ({ selector = [] }: Selection): string[] => [selector].flat();

/** True if it may leave an application out. */
export const isPartial = (selection: Selection) => Boolean(selection.apps?.length) || selectorsOf(selection).length > 0;

function matcherOf(globs: readonly string[]): (name: string) => boolean {
  // Loaded on first use, since most runs choose no applications.
  const picomatch: typeof import('picomatch') = require('picomatch');
  return picomatch(globs.filter((glob) => glob !== ''));
}

/** The names that match, in their order. One that is listed twice, as for two environments, need match only once. */
export function matchingNames(applications: readonly Selectable[], selection: Selection): string[] {
  const { apps: globs = [] } = selection;
  const matchesName = globs.length > 0 ? matcherOf(globs) : () => true;
  const selectors = selectorsOf(selection).map(parseSelector);
  const matches = ({ name, labels }: Selectable) =>
    matchesName(name) && (selectors.length === 0 || selectors.some((selector) => labels && selector(labels)));
  const chosen = new Set(applications.filter(matches).map(({ name }) => name));
  if (selection.withDependencies) {
    const dependencies = new Map<string, string[]>();
    for (const { name, dependsOn } of applications)
      dependencies.set(name, [...(dependencies.get(name) ?? []), ...dependsOn]);
    for (const name of chosen) for (const dependency of dependencies.get(name) ?? []) chosen.add(dependency);
  }
  return [...new Set(applications.map(({ name }) => name))].filter((name) => chosen.has(name));
}

function labelsHint(applications: readonly Selectable[]): string {
  const pairs = applications.flatMap(({ labels = {} }) => Object.entries(labels).map((pair) => pair.join('=')));
  const all = [...new Set(pairs)].sort();
  if (all.length === 0) return 'no application has metadata.labels; --app chooses by name';
  const rest = all.length > MAX_LISTED_LABELS ? `, and ${all.length - MAX_LISTED_LABELS} more` : '';
  return `the labels in use are ${all.slice(0, MAX_LISTED_LABELS).join(', ')}${rest}`;
}

/** The same, where every glob and every selector must match something. */
export function selectNames(applications: readonly Selectable[], selection: Selection = {}): string[] {
  const findsNothing = (part: Selection) => matchingNames(applications, part).length === 0;
  const glob = selection.apps?.find((each) => findsNothing({ apps: [each] }));
  if (glob !== undefined) {
    const names = new Set(applications.map(({ name }) => name));
    throw new NylError(`no application matches "${glob}"`, { hint: suggestion(glob, names) });
  }
  const selector = selectorsOf(selection).find((each) => findsNothing({ selector: each }));
  if (selector !== undefined) {
    throw new NylError(`no application matches the selector "${selector}"`, { hint: labelsHint(applications) });
  }
  const names = matchingNames(applications, selection);
  if (names.length > 0 || !isPartial(selection)) return names;
  throw new NylError('no application matches both --app and --selector', { hint: 'leave out one of them' });
}
